"""Abbreviations whose full stop need not end a sentence, by language."""

from dataclasses import dataclass
from functools import cache

from featurestore.text.languages import primary_language


@dataclass(frozen=True)
class Abbreviations:
    """Lower-case forms without their last stop."""

    titles: frozenset[str]  # never end a sentence
    before_numbers: frozenset[str]  # also plain words, so abbreviations only in `No. 5`
    others: frozenset[str]  # end a sentence only when one of `openers` follows
    openers: frozenset[str]  # function words, whose capital can only mean a new sentence
    ordinals_take_a_stop: bool


_ANY_LANGUAGE = ("dr mr mrs prof vs cf", "p pp fig vol art", "etc st", "")
_LISTS = {
    "en": (
        "ms messrs mme mlle rev hon capt lt sgt col gen gov sen maj cpl adm supt insp mt e.g i.e v",
        "no nos figs vols ch chap sec eq ca approx est jan feb mar apr jun jul aug sep sept oct "
        "nov dec",
        "jr sr inc ltd co corp bros dept univ ave blvd rd esq ft oz lb lbs al ph.d",
        "the a an he she it they we i you this that these those there but and however in on at "
        "his her their our my when then what why how if after as yet so it's",
    ),
    "es": (
        "sr sra srta sres sras dra dres lic ing arq dña gral cnel tte sto sta av avda ej mons fr",
        "núm nro no pág págs cap aprox tel",
        "ud uds vd vds cía ee uu hnos dpto",
        "el la los las un una él ella ellos yo no pero y en es se lo este esta eso esto cuando "
        "después luego sin por qué cómo",
    ),
    "fr": (
        "m mm mme mmes mlle me mgr ste av bd",
        "no chap env",
        "cie",
        "le la les un une il elle ils elles je nous on ce mais et dans en",
    ),
    "de": (
        "hr fr bzw ca vgl z.b d.h sog evtl ggf inkl",
        "nr abb abs kap bd s",
        "usw str jh",
        "der die das ein eine er sie es ich wir aber und im in dann",
    ),
    "nl": (
        "dhr mevr mw drs ir ing bijv bv o.a d.w.z ca",
        "nr blz",
        "enz",
        "de het een hij zij ze ik we maar en in dat",
    ),
    "it": (
        "sig sigg sig.ra dott dott.ssa avv ing on es",
        "n pag cap",
        "ecc",
        "il lo la i gli le un una lui lei ma e in non",
    ),
    "pt": (
        "sr sra srta dra profa eng av sto sta ex",
        "n pág cap",
        "cia ltda",
        "o a os as um uma ele ela eu mas e em não",
    ),
}
_ORDINALS_TAKE_A_STOP = {"de", "da", "nb", "no", "fi", "et", "cs", "sk", "pl", "hu", "tr", "hr"}


@cache
def abbreviations(language: str) -> Abbreviations:
    """The lists for a language code such as `es` or `pt-BR`."""
    code = primary_language(language)
    titles, before_numbers, others, openers = (
        frozenset(f"{common} {own}".split())
        for common, own in zip(_ANY_LANGUAGE, _LISTS.get(code, ("",) * 4), strict=True)
    )
    return Abbreviations(titles, before_numbers, others, openers, code in _ORDINALS_TAKE_A_STOP)
