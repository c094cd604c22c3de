"""The ingredient list and the steps, from lines, objects, sections or one block of text."""

import reprlib
from collections.abc import Iterator, Mapping, Set, Sized
from typing import Any

from recipe_embed.cleaning import clean_line, clean_step, decode_cell, one_line, split_ingredients, split_steps
from recipe_embed.errors import RecipeError
from recipe_embed.facts import checked_number, read_nutriments
from recipe_embed.foods import FoodTable, default_foods
from recipe_embed.ingredient import FrozenNutriments, Ingredient
from recipe_embed.keys import fold, list_keys
from recipe_embed.lines import parse_ingredient
from recipe_embed.shapes import MAX_NESTING, is_blank

MAX_INGREDIENTS = 1000
MAX_TEXT = 1_000_000  # characters in the title, ingredients and steps together

# An ingredient as the user gave it: a line, or a dict with some of text, name, amount, unit, grams and nutriments.
Entry = str | dict[str, Any]

_SECTION_KEYS = {"ingredients": ("ingredients", "itemListElement", "items"), "steps": ("itemListElement", "steps")}
_STEP_KEYS = ("text", "instruction", "description", "step", "name")
_ENTRY_KEYS = {
    "text": ("text", "line", "original", "raw"),
    "name": ("name", "ingredient", "item", "food"),
    "amount": ("amount", "quantity", "qty", "value"),
    "unit": ("unit", "units", "unittext"),
    "grams": ("grams", "weightg"),
    "nutriments": ("nutriments",),
}
_PLAIN_ENTRY_KEYS = frozenset(_ENTRY_KEYS)


def check_text_size(characters: int, field: str) -> None:
    """Refuse more text than any real recipe has."""
    if characters > MAX_TEXT:
        raise RecipeError(f"{field}: {characters:,} characters of text; the limit for a recipe is 1 MB")


def _items(value: Any, field: str, depth: int = 0) -> list[Any]:
    """The field as one flat list, with sections opened and their names left out."""
    if depth > MAX_NESTING:
        raise RecipeError(f"{field}: sections are nested more than {MAX_NESTING} deep")
    if isinstance(value, Ingredient):
        return [value]
    if hasattr(value, "tolist"):
        value = value.tolist()
    elif isinstance(value, Iterator | Set):
        value = list(value)
    if isinstance(value, list | tuple):
        if set(map(type, value)) <= {str}:
            is_one_line = depth > 0 and value and not value[0].strip("0123456789/., ")  # ["2", "cups", "flour"]
            return [" ".join(value)] if is_one_line and value[0] else list(value)
        return [item for child in value for item in _items(child, field, depth + 1)]
    if isinstance(value, Mapping):
        for key in _SECTION_KEYS[field]:
            if isinstance(section := value.get(key), Sized) and len(section):
                return _items(section, field, depth + 1)
        if value.get("@type") == "HowToSection" or _is_empty_section(value, field):
            return [value["text"]] if value.get("text") else []
        if value and all(isinstance(section, list) for section in value.values()):  # {"Filling": [...], ...}
            return _items(list(value.values()), field, depth + 1)
    elif depth == 0 and value is not None:
        raise RecipeError(f"{field}: expected a list or text, got {reprlib.repr(value)}")
    return [] if value is None else [value]


def _is_empty_section(value: Mapping[Any, Any], field: str) -> bool:
    return field in value and is_blank(value[field])


def _listed(value: Any, field: str) -> list[Any]:
    """The field's items. Text, alone or as a list's only item, is split into lines."""
    if isinstance(value, str):
        check_text_size(len(value), field)
        value = decode_cell(value, field)
    if isinstance(value, str):
        return split_steps(value) if field == "steps" else split_ingredients(value)
    items = _items(value, field)
    if field == "ingredients" and len(items) == 1 and isinstance(items[0], str) and "\n" in items[0].strip():
        check_text_size(len(items[0]), field)
        return split_ingredients(items[0])
    return items


def read_steps(value: Any) -> tuple[str, ...]:
    """The steps as plain text, without numbers, section names or blanks."""
    texts = [item if type(item) is str else _step_text(item, at) for at, item in enumerate(_listed(value, "steps"))]
    check_text_size(sum(map(len, texts)), "steps")
    return tuple(filter(None, map(clean_step, texts)))


def _step_text(item: Any, position: int) -> str:
    if isinstance(item, str):
        return str(item)
    if not isinstance(item, Mapping):
        raise RecipeError(f"steps[{position}]: expected text, got {reprlib.repr(item)}")
    # A step's name stands in only in schema.org: Tandoor's is a section name.
    keys = [key for key in _STEP_KEYS if key in item and (key != "name" or "instruction" not in item)]
    if not keys and "@type" not in item:
        raise RecipeError(f"steps[{position}]: found no 'text' among the keys {list_keys(item)}")
    texts = [item[key] for key in keys if not is_blank(item[key])]
    text = next((text for text in texts if isinstance(text, str)), texts[0] if texts else "")
    if isinstance(text, list) and all(isinstance(line, str) for line in text):
        return "\n".join(text)
    if not isinstance(text, str):
        raise RecipeError(f"steps[{position}]: expected text, got {reprlib.repr(text)}")
    return text


def read_ingredients(value: Any, foods: FoodTable | None) -> tuple[tuple[Entry, ...], tuple[Ingredient, ...]]:
    """The ingredients as they were given, and as they were understood. Headings and blanks are in neither."""
    items = _listed(value, "ingredients")
    check_text_size(sum([len(item) for item in items if isinstance(item, str)]), "ingredients")
    entries: list[Entry] = []
    ingredients: list[Ingredient] = []
    for position, item in enumerate(items):
        entry = clean_line(item) if isinstance(item, str) else _entry(item, f"ingredients[{position}]", foods)
        ingredient = parse_ingredient(entry, foods) if isinstance(entry, str) else _structured(entry, foods)
        if ingredient is not None:
            entries.append(entry)
            ingredients.append(ingredient)
            if len(entries) > MAX_INGREDIENTS:
                raise RecipeError(f"ingredients: {len(items):,} lines; the limit is {MAX_INGREDIENTS:,} ingredients")
    return tuple(entries), tuple(ingredients)


def _entry(item: Any, field: str, foods: FoodTable | None) -> Entry:
    if isinstance(item, Ingredient):
        if item.text and parse_ingredient(item.text, foods) == item:
            return clean_line(item.text)
        item = {key: getattr(item, key) for key in _ENTRY_KEYS}
    if not isinstance(item, Mapping):
        raise RecipeError(f"{field}: expected a line of text or a dict, got {reprlib.repr(item)}")
    given = item
    if not item.keys() <= _PLAIN_ENTRY_KEYS:
        folded = {fold(key): value for key, value in item.items()}
        if "food" in folded and "note" in folded:
            return _app_line(folded, field)
        given = {
            name: next((folded[key] for key in keys if not is_blank(folded.get(key))), None)
            for name, keys in _ENTRY_KEYS.items()
        }
    entry = _checked_entry(given, field, foods)
    if entry.keys() == {"text"}:
        return clean_line(entry["text"])
    if entry.keys() & {"name", "text"}:
        return entry
    if item.keys() == {"text"}:
        return ""
    raise RecipeError(f"{field}: found no 'name' or 'text' with a value among the keys {list_keys(item)}")


def _checked_entry(given: Mapping[str, Any], field: str, foods: FoodTable | None) -> dict[str, Any]:
    entry: dict[str, Any] = {key: text for key in ("text", "name", "unit") if (text := _text(given, key, field))}
    amount = given.get("amount")
    if isinstance(amount, str):
        entry |= _written_amount(_text(given, "amount", field), entry, field, foods)
    elif amount is not None:
        entry["amount"] = checked_number(amount, f"{field}.amount")
    if given.get("grams") is not None:
        entry["grams"] = checked_number(given["grams"], f"{field}.grams")
    if nutriments := read_nutriments(given.get("nutriments"), f"{field}.nutriments", strict=True):
        entry["nutriments"] = nutriments
    if entry.keys() == {"name"} and entry["name"][0].isnumeric():
        return {"text": entry["name"]}  # a whole line under "name"
    return entry


def _text(given: Mapping[str, Any], key: str, field: str) -> str:
    value = given.get(key)
    if isinstance(value, Mapping):  # apps keep foods and units as objects
        value = value.get("name", value)
    if value is not None and not isinstance(value, str):
        raise RecipeError(f"{field}.{key}: expected text, got {reprlib.repr(value)}")
    check_text_size(len(value or ""), field)
    return one_line(value or "")


def _written_amount(text: str, entry: dict[str, Any], field: str, foods: FoodTable | None) -> dict[str, Any]:
    """Read an amount such as "1 1/2" or "2 cups" as the start of a line. "To taste" is no amount."""
    if text.lower() in ("nan", "inf") or (text[:1] in "-−" and text[1:2].isdigit()):
        raise RecipeError(f"{field}.amount: expected a number that is not negative, got {reprlib.repr(text)}")
    line = parse_ingredient(f"{text} {entry.get('unit', '')} {entry.get('name', '')}", foods) if text else None
    if line is None or line.amount is None:
        return {}
    return {"amount": line.amount} | ({"unit": line.unit} if line.unit else {})


def _app_line(item: Mapping[str, Any], field: str) -> str:
    """Write a Mealie or Tandoor ingredient as the line that the app shows."""
    food, unit, note = (_text(item, key, field) for key in ("food", "unit", "note"))
    food = food or _text(item, "referencedrecipe", field)
    if item.get("isheader"):
        return ""
    amount = item.get("quantity", item.get("amount")) or 0
    if not isinstance(amount, str):
        amount = f"{checked_number(amount, f'{field}.amount'):.4f}".rstrip("0").rstrip(".")
    if not food and (item.get("disableamount") or (not unit and amount in ("0", "1"))):
        # Mealie keeps an unparsed line in the note, beside a quantity that means nothing.
        return note or _text(item, "originaltext", field) or _text(item, "display", field)
    if item.get("noamount") or not amount.strip("0."):
        amount = unit = ""
    elif amount != "1" and not amount.startswith("0") and isinstance(item["food"], Mapping):
        names = {fold(key): name for key, name in item["food"].items()}
        food = _text(names, "pluralname", field) or food
    return clean_line(f"{amount} {unit} {', '.join(filter(None, (food, note)))}")


def _structured(entry: dict[str, Any], foods: FoodTable | None) -> Ingredient:
    """Fill in from the line and the food table whatever the user left out."""
    line = parse_ingredient(entry["text"], foods) if "text" in entry else None
    read: dict[str, Any] = {"name": entry.get("text")}
    if line is not None:
        same_measure = all(entry[key] == getattr(line, key) for key in ("amount", "unit") if key in entry)
        grams = line.grams if same_measure else None
        read = {"name": line.name, "amount": line.amount, "unit": line.unit, "grams": grams}
    read |= entry
    read["nutriments"] = FrozenNutriments(entry.get("nutriments", {}))
    return (default_foods() if foods is None else foods).complete(Ingredient(**read))
