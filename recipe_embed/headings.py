"""Tell the lines of an ingredient list that are not ingredients: section headings and remarks."""

import re

from recipe_embed.foods import FoodTable

# Never a food on their own.
_SECTIONS = frozenset(
    {"ingredients", "filling", "fillings", "topping", "toppings", "garnish", "garnishes", "assembly", "decoration"}
    | {"marinade", "glaze", "crust", "base", "batter", "coating", "optional", "extras", "accompaniments", "serving"}
    | {"accompaniment", "equipment", "directions", "instructions", "method", "notes", "other", "main", "layer"}
)
# A section where they are set off by capitals or bold type, and otherwise a food.
_DISHES = frozenset(
    {"sauce", "dressing", "pastry", "dough", "frosting", "icing", "cake", "salad", "soup", "streusel", "crumble"}
    | {"ganache", "vinaigrette", "sponge", "rub", "brine", "mixture", "meringue"}
)
_PURPOSE = re.compile(r"(?:for|to (?:serve|finish|garnish|decorate|assemble|make|top|fill|glaze|cook)|für|pour|para)\b")
_REMARK = re.compile(
    r"(?:special |you will need )?(?:equipment|tools?|utensils?|notes?|tips?|yields?|servings) ?:|(?:makes|serves|yields)"
    r" (?:about |approx\S* |around )?\d|\*+ ?(?:available|found|sold) |advertisement$"
)
_DECORATION = " #*=_-~[]()<>"


def is_remark(line: str) -> bool:
    """Whether the line is about equipment, the yield or the like."""
    return _REMARK.match(line.lstrip("(").lower()) is not None


def is_label(text: str) -> bool:
    """Whether the text before a colon introduces an ingredient ("For the glaze: honey") rather than naming it."""
    lower = text.lower()
    return lower in _SECTIONS or lower in _DISHES or _PURPOSE.match(lower) is not None


def is_heading(line: str, foods: FoodTable) -> bool:
    """Whether a line with no amount is a heading. In doubt it is not, because a lost ingredient costs more."""
    title = line.strip(_DECORATION)
    if title.endswith(":") or line.startswith("#") or (line[:2] in ("--", "==") and line[-2:] == line[:2]):
        return True
    lower = title.lower()
    if lower in _SECTIONS or lower.endswith(" ingredients"):
        return True
    if _PURPOSE.match(lower):
        return "," not in lower
    if title.isupper() or (line[0] in "*_[" and line[-1] in "*_]"):
        last = lower.rpartition(" ")[2]
        return lower in _DISHES or (
            last != "sauce" and (last in _SECTIONS or last in _DISHES) and not foods.match(title)
        )
    return False
