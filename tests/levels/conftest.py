import json
import shlex

import pytest

import featurestore


@pytest.fixture
def study(cli, db):
    """Commands as a user types them, in a folder of small files."""

    class Study:
        def files(self, **contents):
            for name, content in contents.items():
                lines = [line.strip() for line in content.strip().splitlines()]
                (db.parent / f"{name}.csv").write_text("\n".join(lines) + "\n", encoding="utf-8")

        def run(self, command):
            done = cli(*shlex.split(command))
            assert done.code == 0, done.err
            return done

        def json(self, command):
            return json.loads(self.run(f"{command} --json").out)

        def error(self, command):
            done = cli(*shlex.split(command))
            assert done.code != 0, done.out
            return done.out + done.err

        def sql(self, query):
            return list(featurestore.open(db).sql(query))

        def cells(self, options, *keys):
            cells = self.json(f"describe {options}")["cells"]
            return [tuple(cell[key] for key in keys or ("n", "mean")) for cell in cells]

        def terms(self, options):
            [model] = self.json(f"compare {options}")["models"]
            return {name: term["estimate"] for name, term in model["terms"].items()}

    return Study()


@pytest.fixture
def paced(study):
    """A Latin square of four readers and items. `crit` has two words, 50 ms slower in `long`."""
    rows = ["reader,trial,item,condition,word_no,word,region,rt,correct"]
    for reader in range(4):
        for item in range(4):
            condition = ["long_odd", "short_odd", "long_apt", "short_apt"][(reader + item) % 4]
            noun = ["Dogs", "Cats", "Owls", "Bees"][item]
            words = {noun: "subject", "often": "crit", condition[:-4]: "crit", "rest.": "end"}
            for number, (word, region) in enumerate(words.items(), 1):
                time = 300 + 10 * reader + item + 25 * (region == "crit" and "long" in condition)
                cells = (item + 1, item + 1, condition, number, word, region, time, int(item > 0))
                rows.append(",".join(map(str, (f"r{reader}", *cells))))
    study.files(rt="\n".join(rows))
    study.run("ingest readings rt.csv --corpus s")
    return study
