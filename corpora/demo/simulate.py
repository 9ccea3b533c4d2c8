"""Makes the demo's SIMULATED readers and cloze answers. No person read these texts.

Each word gets a made-up predictability that rises with its frequency and its repetition. Answers
are drawn with that probability, and reading times from a log-normal model that has effects of
length, frequency, predictability and the end of a sentence.

    python corpora/demo/simulate.py
"""

import csv
import math
import random
from collections import Counter
from pathlib import Path

from wordfreq import top_n_list, zipf_frequency

from featurestore.text.words import split_words, strip_punctuation

HERE = Path(__file__).parent
READERS = 10
ANSWERS = 20


def logistic(x: float) -> float:
    return 1 / (1 + math.exp(-x))


def main() -> None:
    chance = random.Random(1)
    speeds = {f"sim{number + 1:02}": chance.gauss(0, 0.12) for number in range(READERS)}
    common_words = top_n_list("en", 200)
    readings, answers = [], []
    for path in sorted((HERE / "texts").glob("*.txt")):
        seen: Counter[str] = Counter()
        for word_no, word in enumerate(split_words(path.read_text(encoding="utf-8")), 1):
            form = strip_punctuation(word).lower()
            zipf = zipf_frequency(form, "en")
            logit = 0.8 * (zipf - 6.3) + 0.6 * bool(seen[form]) + chance.gauss(0, 1.3)
            seen[form] += 1
            key = (path.stem, word_no, word)

            rivals = chance.sample([other for other in common_words if other != form], 3)
            given = Counter(
                form if chance.random() < logistic(logit) else chance.choice(rivals)
                for _ in range(ANSWERS)
            )
            answers += [(*key, response, n) for response, n in given.most_common()]

            log_gaze = 5.4 + 0.03 * (len(form) - 5) - 0.03 * (zipf - 5) - 0.04 * logit
            log_gaze += 0.12 * word.rstrip('"').endswith((".", "!"))
            for reader, speed in speeds.items():
                skipped = chance.random() < logistic(0.3 - 0.42 * len(form) + 0.15 * logit)
                gaze = 0 if skipped else round(math.exp(log_gaze + speed + chance.gauss(0, 0.22)))
                again = round(chance.lognormvariate(5.2, 0.3)) if chance.random() < 0.12 else 0
                readings.append((reader, *key, gaze or "", gaze + again or "", int(skipped)))

    tables = {
        "simulated_readings.csv": [
            ("reader", "text_id", "word_no", "word", "gaze_ms", "total_ms", "skipped"),
            *sorted(readings),
        ],
        "simulated_cloze.csv": [("text_id", "word_no", "word", "response", "n"), *answers],
    }
    for name, rows in tables.items():
        with (HERE / name).open("w", encoding="utf-8", newline="") as stream:
            csv.writer(stream, lineterminator="\n").writerows(rows)


if __name__ == "__main__":
    main()
