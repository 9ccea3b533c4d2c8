"""The real Stanza pipeline, with tiny models that learn two sentences by heart."""

import hashlib
import json
import os
import subprocess
import sys
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest

from featurestore import FeaturestoreError, annotate_conllu, annotate_stanza
from featurestore.predictors.syntax.treebanks import read_trees

pytestmark = pytest.mark.slow

TEXT = "Vamos al río del pueblo. ¡Dámelo ya!"
FIELDS = ("pos", "morpho", "lemma", "deprel", "head", "dep_len", "integration_cost")
TOKENIZER = (
    "--lang es --steps 60 --eval_steps 60 --emb_dim 16 --hidden_dim 16 --max_seqlen 40 "
    "--batch_size 8 --lr0 0.03 --dropout 0 --unit_dropout 0 --tok_noise 0"
)
NETWORK = (
    "--lang es --no_pretrain --no_char --hidden_dim 16 --deep_biaff_hidden_dim 16 "
    "--word_emb_dim 16 --tag_emb_dim 4 --num_layers 1 --dropout 0 --word_dropout 0 "
    "--max_steps 60 --eval_interval 60 --lr 0.03 --optim adam --no_second_optim"
)


def write_tokenizer_files(gold, folder):
    """Stanza's labels: 1 ends a token and 2 a sentence; 3 and 4 if the token is several words."""
    text = labels = ""
    for tree in read_trees(gold):
        for token in tree.tokens:
            last = token is tree.tokens[-1]
            gap = "\n\n" if last else " " * token.space_after
            text += token.text + gap
            labels += str(1 + last + 2 * (len(token.nodes) > 1)).zfill(len(token.text))
            labels += gap.replace(" ", "0")
    for name, content in {"text": text, "labels": labels, "mwt.json": "[]"}.items():
        (folder / name).write_bytes(content.encode())


@pytest.fixture(scope="module")
def models(spanish, tmp_path_factory):
    from stanza.models import lemmatizer, mwt_expander, parser, tagger, tokenizer

    folder = tmp_path_factory.mktemp("stanza")
    (folder / "gold.conllu").write_bytes(spanish.read_bytes() * 8)
    write_tokenizer_files(folder / "gold.conllu", folder)
    files = "--train_file gold.conllu --eval_file gold.conllu --output_file out.conllu"
    trainers = {
        "tokenize": (
            tokenizer,
            "--txt_file text --label_file labels --dev_txt_file text --dev_label_file labels "
            "--mwt_json_file mwt.json --conll_file out.conllu --dev_conll_gold gold.conllu "
            + TOKENIZER,
        ),
        "mwt": (mwt_expander, f"{files} --gold_file gold.conllu --dict_only --lang es"),
        "pos": (tagger, f"{files} {NETWORK} --composite_deep_biaff_hidden_dim 8"),
        "lemma": (lemmatizer, f"{files} --dict_only"),
        "depparse": (parser, f"{files} {NETWORK} --deep_biaff_output_dim 8 --no_checkpoint"),
    }
    language = {"lang_name": "Spanish", "packages": {"default": dict.fromkeys(trainers, "tiny")}}
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        for name, (trainer, options) in trainers.items():
            place = f"--shorthand es_tiny --save_dir es/{name} --save_name tiny.pt"
            trainer.main(f"{place} {options}".split())
            checksum = hashlib.md5((folder / "es" / name / "tiny.pt").read_bytes()).hexdigest()
            language[name] = {"tiny": {"md5": checksum}}
    (folder / "resources.json").write_text(json.dumps({"es": language}))
    return folder


def test_contractions_and_clitics_give_one_row_a_word(models, ingest, stored, spanish, cli, db):
    ingest(TEXT)
    annotate_conllu(spanish, db=db)
    assert cli("annotate", "stanza", "--model", models).code == 0
    assert " ".join(pos for (pos,) in stored("pos")) == "VERB ADP NOUN ADP NOUN VERB ADV"
    assert stored(", ".join(f"stanza_{field}" for field in FIELDS)) == stored(
        ", ".join(f"conllu_{field}" for field in FIELDS)
    )
    assert not annotate_stanza(model=models, db=db).changed


def test_odd_characters_shift_no_word(models, ingest, stored, db):
    ingest("Rene\u0301e 😀 vio\x85 «10 000» a\u200bb http://a.b/c … fin.", TEXT, language="es-AR")
    annotate_stanza(model=models, db=db)
    assert stored("word", "pos IS NULL OR head IS NULL") == []
    assert [head for (head,) in stored("head", "text_id = 't1'")] == [0, 3, 1, 5, 3, 0, 6]


def test_models_are_fetched_on_first_use(models, ingest, stored, tmp_path, db):
    ingest(TEXT)
    handler = partial(SimpleHTTPRequestHandler, directory=models)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        address = f"http://127.0.0.1:{server.server_port}"
        (models / "resources_test.json").write_bytes((models / "resources.json").read_bytes())
        # Stanza reads these when it is imported, hence a process of its own.
        environment = os.environ | {
            "FEATURESTORE_OFFLINE": "",
            "NO_PROXY": "127.0.0.1",
            "STANZA_RESOURCES_DIR": str(tmp_path / "fetched"),
            "STANZA_RESOURCES_URL": address,
            "STANZA_RESOURCES_VERSION": "test",
            "STANZA_MODEL_URL": address + "/{lang}/{filename}",
        }
        code = "import sys, featurestore; featurestore.annotate_stanza(db=sys.argv[1])"
        finished = subprocess.run([sys.executable, "-c", code, db], env=environment)
        server.shutdown()
    assert finished.returncode == 0
    assert (tmp_path / "fetched" / "es" / "depparse" / "tiny.pt").is_file()
    assert stored("lemma")[0] == ("ir",)


def test_a_folder_without_the_language_says_what_it_has(models, ingest, db):
    ingest("Hunde bellen.", language="de")
    with pytest.raises(FeaturestoreError, match=r'no models for the language "de".*es'):
        annotate_stanza(model=models, db=db)


def test_a_folder_that_is_not_stanzas_is_refused(ingest, tmp_path, db):
    ingest(TEXT)
    with pytest.raises(FeaturestoreError, match=r"no readable resources\.json"):
        annotate_stanza(model=tmp_path, db=db)


def test_a_missing_package_is_one_message(models, ingest, cli):
    ingest(TEXT)
    result = cli("annotate", "stanza", "--model", models, "--package", "absent")
    assert (result.code, "Check --package" in result.err) == (1, True)


def test_an_endless_sentence_is_refused_before_it_fills_memory(models, ingest, db):
    ingest("río " * 1_001)
    with pytest.raises(FeaturestoreError, match="1,001 words"):
        annotate_stanza(model=models, db=db)
