"""How often a file with no mark is read rightly, refused, or read wrongly. The files are simulated.

    python benchmarks/decoding.py [SEED]

Each is a table of words or a running text, drawn from wordfreq by frequency, and saved in a code
page that is usual for its language. The threshold of doubt was chosen on seed 0.
"""

import contextlib
import io
import random
import sys
from collections import Counter, defaultdict
from collections.abc import Iterator

import wordfreq

from featurestore.errors import FeaturestoreError
from featurestore.readers.encoding import decode
from featurestore.text.languages import code_pages

WESTERN = ("cp1252", "cp1252", "mac-roman", "cp850")  # Excel's CSV, (Macintosh) and (MS-DOS)
SAVED_AS = dict.fromkeys(("en", "es", "fr", "de", "it", "pt", "nl", "da", "fi"), WESTERN)
SAVED_AS |= dict.fromkeys(("pl", "cs"), ("cp1250", "cp1250", "iso8859-2"))
SAVED_AS |= {"ru": ("cp1251",), "el": ("cp1253",), "tr": ("cp1254",), "he": ("cp1255",)}
SAVED_AS |= {"ar": ("cp1256",), "lt": ("cp1257",), "ja": ("cp932",), "ko": ("cp949",)}
SAVED_AS |= {"zh": ("gb18030",)}
SIZES = (30, 300, 3_000)  # in words
FILES = 6  # of each language, page, size and layout
LOANS = ("café", "naïve", "fiancée", "déjà", "£5", "“so”", "well—", "and…", "Zürich", "señor")
LOANS += ("–", "€5", "30°", "Brontë")


def files(seed: int) -> Iterator[tuple[str, str, int, str]]:
    """The language, the code page, the size and the text of each that is not plain ASCII."""
    draw = random.Random(seed)
    for language, pages in SAVED_AS.items():
        shares = wordfreq.get_frequency_dict(language, "small")
        words = [word.replace("'", "’") for word in [*shares, *LOANS * (language == "en")]]
        weights = [*shares.values(), *[2e-4] * len(LOANS) * (language == "en")]
        for page in pages:
            for size in SIZES:
                for number in range(2 * FILES):
                    drawn = draw.choices(words, weights, k=size)
                    if language == "en":  # one such word is all that many English files have
                        drawn[draw.randrange(size)] = draw.choice(LOANS)
                    drawn = [w for w in drawn if w.encode(page, "ignore").decode(page) == w]
                    lines = [f"{' '.join(drawn[n : n + 12])}." for n in range(0, len(drawn), 12)]
                    lines = [line[0].upper() + line[1:] for line in lines]
                    if number % 2:
                        rows = (f"{n},{w},{draw.randint(90, 900)}" for n, w in enumerate(drawn, 1))
                        lines = ["word_no,word,rt", *rows]
                    text = "\n".join(lines).encode(page, "ignore").decode(page)
                    if not text.isascii():
                        yield language, page, size, text


def outcome(text: str, page: str, language: str | None) -> str:
    try:
        with contextlib.redirect_stderr(io.StringIO()):
            found = decode(text.encode(page), "file", code_pages(language))
    except FeaturestoreError:
        return "refused"
    return "right" if found == text else "wrong"


def main(seed: int) -> None:
    counts: dict[tuple[str, str], Counter[str]] = defaultdict(Counter)
    for language, page, size, text in files(seed):
        usual = ["cp1252", *["English in cp1252"] * (language == "en")] * (page == "cp1252")
        for told, known in (("language given", language), ("no language", None)):
            found = outcome(text, page, known)
            for group in ("all", f"{size:,} words", *usual):
                counts[told, group][found] += 1
    print(
        "| | files | number | right | refused | wrong |\n| --- | --- | ---: | ---: | ---: | ---: |"
    )
    for (told, group), found in sorted(counts.items()):
        shares = (f"{found[key] / found.total():.1%}" for key in ("right", "refused", "wrong"))
        print(f"| {told} | {group} | {found.total():,} | {' | '.join(shares)} |")


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 1)
