"""Language codes, their code pages, and the languages that are written without spaces."""

CHINESE = ("zh", "cmn", "yue", "wuu", "lzh")
UNSPACED_LANGUAGES = (*CHINESE, "ja")
SEGMENTED_LANGUAGES = (*UNSPACED_LANGUAGES, "ko")  # wordfreq needs the cjk extra for these
# For use inside brackets, in Python, polars and DuckDB alike: Han and kana, then their punctuation.
UNSPACED_LETTERS = (
    "\u3005-\u3007\u3041-\u30fa\u30fc-\u30ff\u3400-\u9fff\uf900-\ufaff\uff66-\uff9f"
    "\U00020000-\U000323af"
)
UNSPACED_CHARACTERS = f"{UNSPACED_LETTERS}\u3001-\u303f\u30fb\uff01-\uff65“”‘’…"
_WESTERN = "af ca da de es eu fi fr ga gl id is it ms nb nl nn no pt sv"
# Windows' code pages. Excel also saves "CSV (Macintosh)" and "CSV (MS-DOS)", and Unix had its own.
CODE_PAGES = {
    **dict.fromkeys(("cp1252", "mac-roman", "cp850"), _WESTERN),
    **dict.fromkeys(("cp1250", "iso8859-2"), "cs hr hu pl ro sk sl sr"),
    "cp1251": "be bg mk ru sr uk",
    "koi8-r": "ru",
    "cp1253": "el",
    "cp1254": "tr",
    "cp1255": "he",
    "cp1256": "ar fa ur",
    "cp1257": "et lt lv",
    **dict.fromkeys(("cp932", "euc_jis_2004"), "ja"),
    "cp949": "ko",
    **dict.fromkeys(("gb18030", "big5"), " ".join(CHINESE)),
}


def primary_language(code: str) -> str:
    """`es` for `es-AR` or `ES_ar`."""
    return code.lower().replace("_", "-").partition("-")[0]


def is_unspaced(code: str) -> bool:
    """Whether the language is written without spaces between its words."""
    return primary_language(code) in UNSPACED_LANGUAGES


def short_code(code: str) -> str:
    """`tr` for `tur`. The rules for a language go by its two letters, where it has them."""
    if len(primary_language(code)) != 3:
        return code
    import langcodes

    return langcodes.standardize_tag(code) if langcodes.tag_is_valid(code) else code


def is_traditional_chinese(code: str) -> bool:
    """Whether the code names that script or, without a script, a place that writes it."""
    primary, *rest = code.lower().replace("_", "-").split("-")
    is_named = not {"hant", "tw", "hk", "mo"}.isdisjoint(rest)
    return primary in ("zh", "cmn") and is_named and "hans" not in rest


def primary_language_sql(code: str) -> str:
    """`primary_language` of a SQL expression."""
    return f"lower(regexp_extract({code}, '^[^-_]*'))"


def code_pages(language: str | None) -> tuple[str, ...]:
    """Those that a file in the language may be in. English, the default, says too little."""
    code = primary_language(language or "en")
    own = [page for page, languages in CODE_PAGES.items() if code in languages.split()]
    return tuple(own or CODE_PAGES)
