"""From a dict of any known shape to the fields of the plain shape. `recipe.py` then validates those."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from recipe_embed.cleaning import decode_cell
from recipe_embed.errors import RecipeError
from recipe_embed.facts import checked_number, read_nutriments, read_servings
from recipe_embed.keys import Layout, fold, layout_of, list_keys

PLAIN_KEYS = frozenset(
    {"id", "title", "ingredients", "steps", "servings", "nutriments", "description", "cuisine", "tags"}
)
MAX_NESTING = 16
_COLLECTION_KEYS = ("items", "results", "data")
_SHORTEST_METHOD = 8  # words; shorter text under an unknown key is taken for a label


def is_json_ld(value: Any) -> bool:
    """Whether `value` is a JSON-LD node or graph."""
    return isinstance(value, dict) and ("@type" in value or "@graph" in value)


def is_recipe_node(node: Mapping[Any, Any]) -> bool:
    """Whether a JSON-LD node is a recipe, however its type is prefixed."""
    types = node.get("@type")
    return any(
        isinstance(name, str) and name.lower().replace(":", "/").rpartition("/")[2] == "recipe"
        for name in (types if isinstance(types, list) else [types])
    )


def recipes_within(record: Mapping[Any, Any]) -> list[Any] | None:
    """The recipes in a page's JSON-LD or an API's envelope. None where `record` is no such container."""
    if is_json_ld(record):
        if is_recipe_node(record) or "recipeIngredient" in record:
            return None
        return list(_recipe_nodes(record, 0))
    if "ingredients" in record or "steps" in record:
        return None
    fields = layout_of(tuple(record)).fields
    if "ingredients" in fields or "steps" in fields:
        return None
    for key, value in record.items():
        if fold(key) == "recipe" and isinstance(value, dict):
            return [value]
        if isinstance(value, list) and is_envelope_key(key, record):
            return value
    return None


def is_envelope_key(key: Any, other_keys: Iterable[Any]) -> bool:
    """Whether a list under `key` holds recipes. Beside a title, "items" are more likely to be ingredients."""
    if fold(key) != "recipes" and fold(key) not in _COLLECTION_KEYS:
        return False
    fields = layout_of(tuple(other_keys)).fields
    return not fields.keys() & {"ingredients", "steps"} and (fold(key) == "recipes" or "title" not in fields)


def _recipe_nodes(value: Any, depth: int) -> Iterator[dict[str, Any]]:
    if isinstance(value, dict) and is_recipe_node(value):
        yield value
    elif isinstance(value, dict | list) and depth < MAX_NESTING:
        for child in value.values() if isinstance(value, dict) else value:
            yield from _recipe_nodes(child, depth + 1)


def plain_fields(record: Mapping[Any, Any]) -> Mapping[str, Any]:
    """The plain shape's fields, as `record` holds them under its own keys."""
    if record.keys() <= PLAIN_KEYS and record.get("ingredients") is not None:
        return record
    record = _only_recipe(record)
    layout = layout_of(tuple(record))
    fields = {field: _first_filled(record, keys) for field, keys in layout.fields.items()}
    for field, keys in layout.numbered.items():
        if is_blank(fields.get(field)):
            fields[field] = [record[key] for key in keys]
    if is_blank(fields.get("ingredients")):
        fields["ingredients"] = _ingredients_in_steps(fields.get("steps")) or fields.get("ingredients")
    if "weight_per_ingr" in record:
        fields["ingredients"] = _recipe1m_ingredients(record)
    _refuse_unknown_shape(record, layout, fields)
    if len(keys := layout.fields.get("servings", [])) > 1:
        fields["servings"] = next(filter(None, (read_servings(record[key]) for key in keys)), None)
    if len(keys := layout.fields.get("tags", [])) > 1:
        fields["tags"] = [tag for key in keys for tag in read_labels(record[key])]
    if is_blank(record.get("nutriments")):
        columns = read_nutriments({key: record[key] for key in layout.facts}) if layout.facts else {}
        fields["nutriments"] = columns | read_nutriments(fields.get("nutriments"), "nutrition")
    return fields


def _only_recipe(record: Mapping[Any, Any]) -> Mapping[Any, Any]:
    inner = recipes_within(record)
    if inner is None:
        return record
    if len(inner) == 1 and isinstance(inner[0], Mapping):
        return inner[0]
    kind = f"JSON-LD of type {record['@type']!r:.60}" if "@type" in record else f"a dict with {list_keys(record)}"
    raise RecipeError(f"expected one recipe, got {kind} that holds {len(inner)}. read_recipes reads whole pages")


def is_blank(value: Any) -> bool:
    """Whether a value is absent, or text or a collection with nothing in it."""
    if isinstance(value, str):
        return not value.strip()
    return value is None or (isinstance(value, list | tuple | dict) and not value)


def _first_filled(record: Mapping[Any, Any], keys: list[Any]) -> Any:
    for key in keys:
        if not is_blank(record[key]):
            break
    return record[key]


def read_labels(value: Any) -> list[str]:
    """Tags or cuisines from a list, a table cell or comma-separated text. Anything odd is left out."""
    if isinstance(value, str):
        try:
            value = decode_cell(value, "tags")
        except RecipeError:
            return []
    items = value.split(",") if isinstance(value, str) else value.tolist() if hasattr(value, "tolist") else value
    if not isinstance(items, list | tuple | set):
        return []
    names = (item.get("name") if isinstance(item, dict) else item for item in items)
    return [name for name in names if isinstance(name, str)]


def _ingredients_in_steps(steps: Any) -> list[Any]:
    """Tandoor keeps each ingredient in the step that uses it."""
    if not isinstance(steps, list):
        return []
    return [{"ingredients": step["ingredients"]} for step in steps if isinstance(step, dict) and "ingredients" in step]


def _recipe1m_ingredients(record: Mapping[Any, Any]) -> list[dict[str, Any]]:
    """Zip Recipe1M's parallel arrays. Its nutriments are for the amount used, and ours per 100 g."""
    keys = ("ingredients", "quantity", "unit", "weight_per_ingr", "nutr_per_ingredient")
    try:
        rows = [
            (name["text"], amount["text"], unit["text"], grams, facts)
            for name, amount, unit, grams, facts in zip(*(record[key] for key in keys), strict=True)
        ]
    except (KeyError, TypeError, ValueError, IndexError):
        raise RecipeError(f"ingredients: Recipe1M's {list_keys(keys)} must be lists of the same length") from None
    return [
        {"name": name, "amount": amount, "unit": unit, "grams": grams, "nutriments": _per_100_g(facts, grams)}
        for name, amount, unit, grams, facts in rows
    ]


def _per_100_g(facts: Any, weight: Any) -> dict[str, float]:
    grams = checked_number(weight, "weight_per_ingr")
    amounts = read_nutriments(facts, "nutr_per_ingredient")
    return {name: amount * 100 / grams for name, amount in amounts.items()} if grams else {}


def _refuse_unknown_shape(record: Mapping[Any, Any], layout: Layout, fields: Mapping[str, Any]) -> None:
    """Refuse a record whose ingredients or steps may sit under a key that was not read."""
    has_ingredients, has_steps = fields.get("ingredients") is not None, fields.get("steps") is not None
    if (has_ingredients and has_steps) or not layout.unknown:
        return
    if "@type" in record and (has_ingredients or has_steps):
        return  # schema.org has no other place for them
    unread = [key for key in layout.unknown if not is_blank(record[key])]
    if has_ingredients:
        missing, suspects = "steps", [key for key in unread if _holds_prose(record[key]) and "ingr" not in fold(key)]
    elif has_steps or "ingredients" in layout.fields:
        missing, suspects = "ingredients", [key for key in unread if _holds_list(record[key]) or "ingr" in fold(key)]
    else:
        missing, suspects = "ingredients", unread
    if suspects:
        advice = _advice(record) or (
            f"If {list_keys(suspects[:5])} holds them, rename it to '{missing}'; if there are none, add an empty "
            f"'{missing}'"
        )
        raise RecipeError(f"unknown shape: found no {missing} among the keys {list_keys(record)}. {advice}")


def _holds_list(value: Any) -> bool:
    if isinstance(value, str):
        return any(mark in value for mark in "\n,;|") or (value[0].isdigit() and " " in value)
    return hasattr(value, "__len__")


def _holds_prose(value: Any, depth: int = 0) -> bool:
    if isinstance(value, str):
        return value.count(" ") >= _SHORTEST_METHOD or (" " in value and value.rstrip().endswith("."))
    children = value.values() if isinstance(value, dict) else value if isinstance(value, list | tuple) else ()
    return depth < MAX_NESTING and any(_holds_prose(child, depth + 1) for child in children)


def _advice(record: Mapping[Any, Any]) -> str | None:
    keys = set(map(fold, record))
    if {"slug", "groupid"} <= keys or {"workingtime", "waitingtime"} <= keys:
        return "Mealie's and Tandoor's list endpoints leave them out: fetch each recipe, or use the app's export"
    if "cakeweek" in keys:
        return "Epicurious's epi_r.csv holds only tags: use full_format_recipes.json from the same data set"
    return None


def describe(record: Any) -> str:
    """A record's id or title for an error message, as in " (id 'r1')"; empty where it has neither."""
    if isinstance(record, Mapping):
        fields = layout_of(tuple(record)).fields
        names = [(field, _first_filled(record, fields[field])) for field in ("id", "title") if field in fields]
        parts = [f"{field} {name!r:.80}" for field, name in names if isinstance(name, str | int) and name != ""]
        if parts:
            return f" ({', '.join(parts)})"
    return ""
