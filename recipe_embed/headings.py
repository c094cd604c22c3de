"""Tell the lines of an ingredient list that are not ingredients: section headings and remarks."""

import re

from recipe_embed.foods import FoodTable

# Never a food.
_SECTIONS = frozenset(
    {"ingredients", "assembly", "optional", "extras", "accompaniment", "accompaniments", "equipment", "directions"}
    | {"instructions", "method", "notes", "serving", "garnish", "garnishes"}
)
# A section when it has a capital letter.
_COMPONENTS = frozenset(
    {"filling", "fillings", "topping", "toppings", "decoration", "marinade", "glaze", "crust", "base", "batter"}
    | {"coating", "other", "main", "layer"}
)
# A section only when it is set off by capitals throughout or by bold type.
_DISHES = frozenset(
    {"sauce", "dressing", "pastry", "dough", "frosting", "icing", "cake", "salad", "soup", "streusel", "crumble"}
    | {"ganache", "vinaigrette", "sponge", "rub", "brine", "mixture", "meringue"}
)
_PARTS = _SECTIONS | _COMPONENTS | _DISHES
_PURPOSE = re.compile(r"(?:for|to (?:serve|finish|garnish|decorate|assemble|make|top|glaze|cook)|für|pour|para)\b")
# What can stand before a food on its own line: "to serve, rice".
LEADING_PURPOSE = re.compile(
    r"(?:to (?:serve|taste|garnish|decorate|glaze)|for (?:serving|garnish|frying|brushing|greasing|dusting)|up to"
    r"|a little|a bit of|some|plenty of),? (?:- )?(?!the |and |& |with\b|\()(?=\w)"
)
_REMARK = re.compile(
    r"(?:special )?(?:equipment|tools?|utensils?|notes?|tips?|yields?|servings|ingredient info) ?:|advertisement$"
    r"|(?:makes|serves|yields) (?:about |approx\S* |around )?\d|\*+ ?(?:available|found|sold) "
)
_DECORATION = " #*=_-~[]()<>"


def is_remark(line: str) -> bool:
    """Whether the line is about equipment, the yield or the like."""
    return _REMARK.match(line.lstrip("(").lower()) is not None


def is_label(text: str) -> bool:
    """Whether the text before a colon introduces an ingredient ("For the glaze: honey") rather than naming it."""
    lower = text.lower()
    return lower in _PARTS or lower.startswith(("optional", "serving")) or _PURPOSE.match(lower) is not None


def is_marked_heading(line: str) -> bool:
    """Whether the line's punctuation makes it a heading."""
    return line.rstrip("*_ ").endswith((":", "：")) or line.startswith(("# ", "##"))


def is_heading(line: str, foods: FoodTable) -> bool:
    """Whether a line with no amount is a heading. In doubt it is not, because a lost ingredient costs more."""
    if is_marked_heading(line) or line[0] == "#" or (line[:2] in ("--", "==") and line[-2:] == line[:2]):
        return True
    title = line.strip(_DECORATION)
    lower = title.lower()
    if lower in _SECTIONS or (lower in _COMPONENTS and title != lower) or lower.endswith(" ingredients"):
        return True
    if _PURPOSE.match(lower):
        return ": " not in lower and not LEADING_PURPOSE.match(lower)
    if title.isupper() or (line[0] in "*_(" and line[-1] in "*_)"):
        last = lower.rpartition(" ")[2]
        return lower in _PARTS or (last != "sauce" and last in _PARTS and not foods.match(title))
    return False
