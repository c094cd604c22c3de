"""Units of measure: how cooks spell them, and what they weigh or hold."""

GRAMS = {"g": 1.0, "kg": 1000.0, "mg": 0.001, "oz": 28.3495, "lb": 453.592}

# Cups, spoons and pints are American. The last row gives customary sizes to measures that have no standard.
MILLILITRES = {
    **{"ml": 1.0, "cl": 10.0, "dl": 100.0, "l": 1000.0, "tsp": 4.92892, "tbsp": 14.7868, "fl oz": 29.5735},
    **{"cup": 236.588, "gill": 118.294, "pint": 473.176, "quart": 946.353, "gallon": 3785.41, "peck": 8809.77},
    **{"drop": 0.05, "pinch": 0.31, "dash": 0.62, "sprinkle": 1.2, "dessertspoon": 10.0, "drizzle": 10.0},
    **{"squeeze": 10.0, "splash": 15.0, "glug": 15.0, "knob": 15.0, "dollop": 30.0, "shot": 44.4, "jigger": 44.4},
    **{"wineglass": 120.0, "scoop": 120.0, "handful": 120.0, "glass": 200.0, "mug": 300.0},
}

# A weight given beside one of these is the weight of each: "2 cans (400 g)".
CONTAINERS = frozenset(
    {"bag", "bar", "block", "bottle", "box", "can", "carton", "container", "envelope", "jar", "loaf", "log", "package"}
    | {"pot", "pouch", "punnet", "roll", "sachet", "tray", "tub", "tube"}
)
PIECES = frozenset(
    {"ball", "bulb", "bunch", "chunk", "clove", "cube", "ear", "fillet", "head", "leaf", "link", "piece", "rack", "rib"}
    | {"sheet", "slab", "slice", "sprig", "square", "stalk", "stem", "stick", "strip", "wedge"}
)

# Units that stand for one of themselves with no number before them: "pinch salt", but not "pound cake".
STANDALONE = frozenset(
    {"bunch", "dash", "dollop", "drizzle", "glug", "handful", "knob", "pinch", "splash", "sprig", "sprinkle", "squeeze"}
)

COUNT = ""  # what words such as "each" and "pcs" stand for

_OTHER_SPELLINGS = {
    "g": "gm gr grm gram gramme gramm grammi gramo grama г гр 克 グラム 그램",
    "kg": "kilo kilogram kilogramme kilogramm кг 千克 公斤",
    "mg": "milligram",
    "oz": "ounce",
    "lb": "pound",
    "ml": "cc milliliter millilitre mililitro мл 毫升",
    "cl": "centiliter centilitre",
    "dl": "deciliter decilitre",
    "l": "lt ltr lit liter litre litro litri л 升",
    "tsp": "t ts tspn teasp teaspoon teaspoonful teaspoonsful tl tsk cucharadita cucchiaino teelöffel",
    "tbsp": "tb tbl tblsp tbspn tablespoon tablespoonful tablespoonsful spoonful spoon el msk cucharada cucchiaio"
    " cucchiai esslöffel",
    "fl oz": "floz",
    "cup": "c cupful teacup teacupful taza tasse",
    "pint": "pt",
    "quart": "qt",
    "gallon": "gal",
    "dessertspoon": "dsp dstspn dessertspoonful",
    "pinch": "prise pincée pizca pizzico smidgen",
    "sprinkle": "sprinkling dusting grating grinding",
    "glass": "glassful",
    "can": "tin",
    "package": "pkg pkt pack packet",
    "fillet": "filet",
    "leaf": "leaves",
    "loaf": "loaves",
    "slice": "rasher",
    COUNT: "ea each unit pc x whole stk stück",
}


def _spellings() -> dict[str, str]:
    units = {unit: unit for unit in (*GRAMS, *MILLILITRES, *CONTAINERS, *PIECES)}
    units |= {spelling: unit for unit, spellings in _OTHER_SPELLINGS.items() for spelling in spellings.split()}
    plurals = {word + ("es" if word.endswith(("ch", "sh", "ss", "x")) else "s"): unit for word, unit in units.items()}
    return plurals | units | {"T": "tbsp", "Ts": "tbsp"}


UNITS = _spellings()


def canonical_unit(spelling: str) -> str | None:
    """The unit that `spelling` names ("Tbsp." is "tbsp"), COUNT for words like "each", or None if it is no unit."""
    unit = UNITS.get(spelling)
    if unit is None:
        letters = spelling.replace(".", "").replace("(s)", "").replace(" ", "")
        unit = UNITS.get(letters) or UNITS.get(letters.lower().replace("fluidounce", "floz").replace("flounce", "floz"))
    return unit


def convert(amount: float, unit: str | None, target: str | None) -> float | None:
    """`amount` of `unit` in `target`, or None unless both are masses or both are volumes."""
    for sizes in (GRAMS, MILLILITRES):
        if unit in sizes and target in sizes:
            return amount * sizes[unit] / sizes[target]
    return None
