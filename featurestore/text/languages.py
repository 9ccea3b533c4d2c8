"""Language codes."""


def primary_language(code: str) -> str:
    """`es` for `es-AR` or `ES_ar`."""
    return code.lower().replace("_", "-").partition("-")[0]
