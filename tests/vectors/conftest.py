"""Small corpora, and tiny causal models with random weights."""

import pytest

import featurestore
from featurestore.store.connection import read


def tokenizer_of(style, letters):
    from tokenizers import Tokenizer, models, normalizers, pre_tokenizers

    mark = "Ġ" if style == "byte-level" else "▁"
    pieces = ["<s>", "</s>", "<unk>", *letters, mark, *(mark + letter for letter in letters)]
    vocabulary = {piece: number for number, piece in enumerate(pieces)}
    merges = [(mark, letter) for letter in letters]
    tokenizer = Tokenizer(models.BPE(vocabulary, merges, unk_token="<unk>"))
    if style == "byte-level":
        tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    elif style == "metaspace":
        tokenizer.pre_tokenizer = pre_tokenizers.Metaspace()
    else:  # Llama 2's file, which has no pre-tokenizer
        steps = [normalizers.Prepend("▁"), normalizers.Replace(" ", "▁")]
        tokenizer.normalizer = normalizers.Sequence(steps)
    return tokenizer


@pytest.fixture(scope="session")
def tiny_model(tmp_path_factory):
    """Make the folder of a model whose words are strings of a and b."""

    def make(style="byte-level", architecture="gpt2", bos_token="<s>", **settings):
        import torch
        from transformers import AutoConfig, AutoModelForCausalLM, PreTrainedTokenizerFast

        tokenizer = PreTrainedTokenizerFast(
            tokenizer_object=tokenizer_of(style, "ab"),
            bos_token=bos_token,
            eos_token="</s>",
            unk_token="<unk>",
        )
        config = AutoConfig.for_model(
            architecture,
            vocab_size=len(tokenizer),
            hidden_size=16,
            num_hidden_layers=1,
            num_attention_heads=2,
            max_position_embeddings=24,
            initializer_range=0.15,
            bos_token_id=0,
            eos_token_id=1,
            **settings,
        )
        torch.manual_seed(0)
        folder = tmp_path_factory.mktemp("model")
        AutoModelForCausalLM.from_config(config).save_pretrained(folder)
        tokenizer.save_pretrained(folder)
        return folder

    return make


@pytest.fixture
def add_text(db):
    """Make a corpus of these texts, from the files 1.txt, 2.txt… beside the store."""

    def add(*texts, **options):
        files = [db.parent / f"{number}.txt" for number in range(1, len(texts) + 1)]
        for file, text in zip(files, texts, strict=True):
            file.write_text(text, encoding="utf-8")
        featurestore.ingest_text(files, corpus="c", db=db, **options)

    return add


@pytest.fixture
def column(db):
    """The values of a feature, in reading order."""

    def values(name):
        with read(db) as connection:
            rows = connection.execute(f"SELECT {name} FROM token_features ORDER BY token_id")
            return [value for (value,) in rows.fetchall()]

    return values
