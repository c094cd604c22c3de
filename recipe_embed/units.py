"""Units of measure: how cooks spell them, and what they weigh or hold."""

GRAMS = {"g": 1.0, "kg": 1000.0, "mg": 0.001, "oz": 28.349523125, "lb": 453.59237}

_CUP = 236.5882365  # cups, spoons and pints are American
MILLILITRES = {
    **{"ml": 1.0, "cl": 10.0, "dl": 100.0, "l": 1000.0, "tsp": _CUP / 48, "tbsp": _CUP / 16, "fl oz": _CUP / 8},
    **{"cup": _CUP, "gill": _CUP / 2, "pint": _CUP * 2, "quart": _CUP * 4, "gallon": _CUP * 16},
    # Customary sizes of measures that have no standard.
    **{"drop": 0.05, "pinch": 0.31, "grind": 0.31, "dash": 0.62, "sprinkle": 1.2, "pat": 5.0, "dessertspoon": 10.0},
    **{"drizzle": 10.0, "squeeze": 10.0, "splash": 15.0, "glug": 15.0, "knob": 15.0, "dollop": 30.0, "shot": 44.4},
    **{"jigger": 44.4, "wineglass": 120.0, "scoop": 120.0, "handful": 120.0, "glass": 200.0, "mug": 300.0},
}
INCHES = {"inch": 1.0, "cm": 1 / 2.54, "mm": 1 / 25.4}
LENGTH_SPELLINGS = {
    **dict.fromkeys(("inch", "inches", "in", '"', "''"), "inch"),
    **dict.fromkeys(("cm", "centimeter", "centimeters", "centimetre", "centimetres"), "cm"),
    "mm": "mm",
}

# A weight given beside one of these is the weight of each: "2 cans (400 g)".
CONTAINERS = frozenset(
    {"bag", "bar", "block", "bottle", "box", "can", "carton", "container", "envelope", "jar", "loaf", "log", "package"}
    | {"pot", "pouch", "punnet", "roll", "sachet", "tray", "tub", "tube", "basket", "wheel"}
)
PIECES = frozenset(
    {"ball", "bulb", "bunch", "chunk", "clove", "cube", "ear", "fillet", "head", "leaf", "link", "piece", "rack", "rib"}
    | {"sheet", "slab", "slice", "sprig", "square", "stalk", "stem", "stick", "strip", "wedge"}
    | {"batch", "branch", "disk", "part", "pod", "recipe", "serving", "strand", "thumb"}
)

# Units that stand for one of themselves with no number before them: "pinch salt", but not "pound cake".
STANDALONE = frozenset(
    {"bunch", "dash", "dollop", "drizzle", "glug", "handful", "knob", "pinch", "splash", "sprig", "sprinkle", "squeeze"}
    | {"tsp", "tbsp", "cup"}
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
    "tbsp": "tb tbl tblsp tbspn tablespoon tablespoonful tablespoonsful spoonful tablesp el msk cucharada cucchiaio"
    " cucchiai esslöffel",
    "fl oz": "floz flounce",
    "cup": "c cupful teacup teacupful taza tasse",
    "pint": "pt",
    "quart": "qt",
    "gallon": "gal",
    "dessertspoon": "dsp dstspn dessertspoonful",
    "pinch": "prise pincée pizca pizzico smidgen",
    "sprinkle": "sprinkling dusting grating scattering",
    "glass": "glassful",
    "grind": "grinding",
    "disk": "disc",
    "can": "tin",
    "package": "pkg pkt pack packet",
    "fillet": "filet",
    "leaf": "leaves",
    "loaf": "loaves",
    "slice": "rasher",
    COUNT: "ea each unit pc x stk stück",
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
        letters = spelling.replace(".", "").replace("(s)", "").replace(" ", "").replace("-", "")
        unit = UNITS.get(letters) or UNITS.get(letters.lower().replace("fluid", "fl"))
    return unit


def convert(amount: float, unit: str | None, target: str | None) -> float | None:
    """`amount` of `unit` in `target`, or None unless both are masses or both are volumes."""
    for sizes in (GRAMS, MILLILITRES):
        if unit in sizes and target in sizes:
            return amount * sizes[unit] / sizes[target]
    return None
