"""Language models of transformers, small and with random weights. `./dev test-all` installs what they need."""

import copy
import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import tilewright
from harness import TTSIM_VARIABLES

torch = pytest.importorskip("torch")
transformers = pytest.importorskip("transformers")
pytestmark = pytest.mark.filterwarnings("ignore")

VOCABULARY = 101
TOKENS = {"vocab_size": VOCABULARY, "pad_token_id": 0, "bos_token_id": 1, "eos_token_id": 2}
USUAL = {"hidden_size": 64, "intermediate_size": 48, "num_hidden_layers": 2, "initializer_range": 0.2}
USUAL |= {"num_attention_heads": 4, "num_key_value_heads": 2}
FAMILIES = {
    "llama": USUAL,
    "qwen3": USUAL | {"head_dim": 24},
    "mistral": USUAL | {"sliding_window": 7},
    "mixtral": USUAL | {"num_local_experts": 6},
    "xglm": {"d_model": 48, "ffn_dim": 40, "num_layers": 2, "attention_heads": 3, "init_std": 0.2},
    "t5": {"d_model": 32, "d_ff": 40, "d_kv": 8, "num_layers": 2, "num_heads": 2, "decoder_start_token_id": 0}
    | {"initializer_factor": 3.0},
}
SMALL = {"precision": "f32", "batch": 2, "max_length": 128, "chunk": 32, "options": ["--schedules=1"]}


@pytest.fixture(scope="module", autouse=True)
def own_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TILEWRIGHT_CACHE", str(tmp_path_factory.mktemp("cache")))
        yield


def checkpoint(folder, family, **changes):
    """Stores it in bf16, as most are, and returns it in f32."""
    torch.manual_seed(0)
    config = transformers.AutoConfig.for_model(family, **(TOKENS | FAMILIES.get(family, {}) | changes))
    kind = transformers.AutoModelForSeq2SeqLM if config.is_encoder_decoder else transformers.AutoModelForCausalLM
    kind.from_config(config).bfloat16().save_pretrained(folder)
    return kind.from_pretrained(folder, dtype=torch.float32, attn_implementation="eager")


def padded(*lengths):
    mask = (torch.arange(max(lengths)) >= max(lengths) - torch.tensor(lengths)[:, None]).long()
    tokens = torch.randint(3, VOCABULARY, mask.shape, generator=torch.Generator().manual_seed(1))
    return {"input_ids": tokens * mask, "attention_mask": mask}


def check(model, reference, inputs, **options):
    tokens = model.generate(**inputs, **options)
    assert tokens.tolist() == reference.generate(**inputs, **options).tolist()
    return tokens


def logits_of(model):
    """Those of one more step, whatever state the rows are in."""
    return model.binary.entries["decode"].enqueue({"span": np.ones(64, bool)}, ["next.logits"]).result()


@pytest.fixture(scope="module")
def llama(tmp_path_factory):
    folder = tmp_path_factory.mktemp("llama")
    reference = checkpoint(folder, "llama")
    words = {f"w{number}": number for number in range(VOCABULARY)}
    backend = pytest.importorskip("tokenizers")
    splitter = backend.Tokenizer(backend.models.WordLevel(words, unk_token="w3"))
    splitter.pre_tokenizer = backend.pre_tokenizers.WhitespaceSplit()
    template = "{% for message in messages %}w4 {{ message.content }} {% endfor %}w5"
    transformers.PreTrainedTokenizerFast(tokenizer_object=splitter, chat_template=template).save_pretrained(folder)
    model = tilewright.from_pretrained(folder, **SMALL | {"options": ["--schedules=2"]}, device="sim:fast")
    model.save_pretrained(folder / "saved")
    return model, reference, folder


@pytest.mark.parametrize("target", ["n150", "t3000"])
@pytest.mark.parametrize("family", ["llama", "qwen3", "mistral", "mixtral", "xglm"])
def test_padded_batches_give_pytorchs_tokens(tmp_path, family, target):
    reference, inputs, logits = checkpoint(tmp_path, family), padded(35, 4), []
    library = os.environ.get(TTSIM_VARIABLES[target])
    for device in ["sim:fast", *[f"ttsim:{library}"] * bool(library)]:
        model = tilewright.from_pretrained(tmp_path, **SMALL, target=target, device=device)
        tokens = check(model, reference, inputs, max_new_tokens=3, eos_token_id=None)
        logits.append(logits_of(model))
    assert len({each.tobytes() for each in logits}) == 1
    for got, row, length in zip(logits[0], tokens, (38, 7), strict=True):
        np.testing.assert_allclose(got, reference(row[None, -length:]).logits[0, -1].detach(), atol=1e-4)


def test_a_finished_row_takes_a_waiting_prompt(llama):
    model, reference, _ = llama
    inputs = padded(3, 70, 32, 1, 33)
    # The first prompt ends at its second token.
    ends = [reference.generate(**inputs, max_new_tokens=2)[0, -1].item(), 2]
    tokens = check(model, reference, inputs, max_new_tokens=8, eos_token_id=ends)
    later_tokens = (tokens[:, 71:] != 0).sum(1)
    assert later_tokens[0] == 1 and model.report.steps < later_tokens[[1, 2, 4]].sum()


@pytest.mark.parametrize(
    "options",
    [
        {"max_new_tokens": 9, "repetition_penalty": 3.0},
        {"max_length": 14, "min_new_tokens": 3, "eos_token_id": list(range(30)), "suppress_tokens": [40, 77]},
        {"max_new_tokens": 3, "begin_suppress_tokens": list(range(90))},
        {"max_new_tokens": 3, "do_sample": True, "top_k": 1, "num_return_sequences": 2},
        {"generation_config": transformers.GenerationConfig(max_new_tokens=2)},
    ],
)
def test_options_mean_what_they_do_in_transformers(llama, options):
    check(*llama[:2], padded(9, 5), **options)


@pytest.mark.parametrize(
    "options", [{"top_k": 0, "temperature": 0.7}, {"top_k": 9, "top_p": 0.8}, {"top_k": 0, "min_p": 0.3}]
)
def test_sampled_tokens_have_transformers_distribution(llama, options):
    model, reference, _ = llama
    options, inputs, draws = {"do_sample": True, "max_new_tokens": 1, **options}, padded(6, 3), 300
    scores = reference.generate(**inputs, **options, output_scores=True, return_dict_in_generate=True).scores[0]
    model.generate(**inputs, **options)
    # The last prompt's logits are still on the device.
    seeds = np.arange(2 * draws, dtype=np.uint32).reshape(draws, 2)
    calls = [model.binary.entries["sample"].enqueue({"seeds": each}, ["next.token"]) for each in seeds]
    row = np.argmax(np.ptp([call.result() for call in calls], axis=0))
    counts = np.bincount([call.result()[row] for call in calls], minlength=VOCABULARY)
    expected = draws * scores[-1].softmax(0).numpy()
    assert counts[expected == 0].sum() == 0
    # Rare tokens count as one. The bound is four deviations of the chi-squared distribution.
    groups = np.where(expected < 5, VOCABULARY, np.arange(VOCABULARY))
    counts, expected = np.bincount(groups, counts), np.bincount(groups, expected)
    counts, expected = counts[expected > 0], expected[expected > 0]
    assert len(counts) > 2 and ((counts - expected) ** 2 / expected).sum() < len(counts) + 4 * (2 * len(counts)) ** 0.5


def test_a_seed_repeats_a_draw(llama):
    def draw(**seed):
        options = {"do_sample": True, "temperature": 99.0, "top_k": 0, "max_new_tokens": 6, "min_new_tokens": 6}
        return llama[0].generate([[5], [5]], **options, **seed).tolist()

    first = draw(seed=1)
    assert first == draw(seed=1) != draw(seed=2) and first[0] != first[1] and len(set(first[0])) > 3
    seeded = [(torch.manual_seed(3), draw())[1] for _ in range(2)]
    assert seeded[0] == seeded[1] != draw()


class Recorder(list):
    def put(self, tokens):
        self.append(tokens.tolist())

    def end(self):
        self.append("end")


def test_a_streamer_gets_what_transformers_gives_it(llama):
    streamers = Recorder(), Recorder()
    for model, streamer in zip(llama, streamers, strict=False):
        model.generate(**padded(4, 2), max_new_tokens=3, streamer=streamer)
    assert streamers[0] == streamers[1]


def test_an_interrupted_generation_leaves_no_row_running(llama):
    class Impatient(Recorder):
        def put(self, tokens):
            if tokens.dim() == 1:
                raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        llama[0].generate(**padded(4, 125), max_new_tokens=3, streamer=Impatient())
    check(*llama[:2], padded(4), max_new_tokens=6)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"num_beams": 2}, "does not support 'num_beams'"),
        ({"logits_processor": [print]}, "does not support 'logits_processor'"),
        ({"max_new_tokens": 127}, "2 tokens and 127 new ones exceed the max_length of 128"),
        ({"do_sample": True, "top_p": 1.5}, "top_p must be a number from 0 to 1"),
        ({"input_ids": [[VOCABULARY]]}, f"there is no token {VOCABULARY}"),
        ({"attention_mask": [[0, 0]]}, "a prompt has no tokens"),
    ],
)
def test_what_generate_cannot_do_is_refused(llama, options, message):
    with pytest.raises(tilewright.Error, match=message):
        llama[0].generate(**{"input_ids": [[5, 6]]} | options)


def test_a_saved_or_cached_model_compiles_nothing(llama, monkeypatch):
    _, reference, folder = llama
    monkeypatch.setattr(tilewright._tools, "run", None)
    assert tilewright.from_pretrained(folder, **SMALL | {"options": ["--schedules=2"]}).batch == 2
    model = tilewright.from_pretrained(folder / "saved")
    check(model, reference, padded(5), max_new_tokens=2)
    assert model.report.prefill_cycles > 0 and model.report.cycles_per_token > 0
    with pytest.raises(tilewright.Error, match="compiled already, so 'batch' cannot be chosen"):
        tilewright.from_pretrained(folder / "saved", batch=3)


def test_saving_leaves_no_mixture_of_models(llama, tmp_path, monkeypatch):
    model, _, folder = llama
    with pytest.raises(tilewright.Error, match="holds a checkpoint"):
        model.save_pretrained(folder)
    earlier = {"model.ttb": "binary", "config.json": "{}", "merges.txt": "a b"}
    for name, text in earlier.items():
        (tmp_path / name).write_text(text)

    def fill_the_disk(*_):
        raise OSError("no space left")

    with monkeypatch.context() as patch, pytest.raises(OSError, match="no space left"):
        patch.setattr(shutil, "copyfileobj", fill_the_disk)
        model.save_pretrained(tmp_path)
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == earlier
    model.save_pretrained(tmp_path)
    assert {path.name for path in tmp_path.iterdir()} == {path.name for path in (folder / "saved").iterdir()}


def test_weights_win_over_a_binary_beside_them(llama, tmp_path):
    shutil.copytree(llama[2] / "saved", tmp_path, dirs_exist_ok=True)
    (tmp_path / "model.safetensors").write_bytes(b"cut short")
    with pytest.raises(tilewright.Error, match=r"the weights in .* cannot be read"):
        tilewright.from_pretrained(tmp_path)


def test_a_refused_call_ends_its_streamer(llama):
    streamer = transformers.TextIteratorStreamer(None, timeout=60)
    with pytest.raises(tilewright.Error, match="exceed the max_length"):
        llama[0].generate([[5, 6]], max_new_tokens=500, streamer=streamer)
    assert "".join(streamer) == ""


def test_an_encoder_counts_padding_on_the_left(tmp_path):
    sizes = {f"{half}_{name}": 2 for half in ("encoder", "decoder") for name in ("layers", "attention_heads")}
    sizes |= {"encoder_ffn_dim": 40, "decoder_ffn_dim": 40, "d_model": 32, "init_std": 0.5}
    reference = checkpoint(tmp_path, "bart", **sizes, forced_eos_token_id=None)
    model = tilewright.from_pretrained(tmp_path, **SMALL, source_length=24, device="sim:fast")
    check(model, reference, padded(20, 3), max_new_tokens=4)


def test_each_kind_of_weights_has_its_precision(tmp_path):
    reference, inputs = checkpoint(tmp_path, "mixtral", intermediate_size=256), padded(5)
    sizes, errors = [], []
    for precision in ("bf16", "fast"):
        model = tilewright.from_pretrained(tmp_path, **SMALL | {"precision": precision}, device="sim:fast")
        model.save_pretrained(tmp_path / precision)
        sizes.append((tmp_path / precision / "model.ttb").stat().st_size)
        wanted = reference(model.generate(**inputs, max_new_tokens=1)).logits[0, -1].detach().numpy()
        errors.append(np.linalg.norm(logits_of(model)[0] - wanted) / np.linalg.norm(wanted))
    experts = sum(each.numel() for name, each in reference.named_parameters() if "experts" in name)
    assert sizes[0] - sizes[1] > experts and errors[0] < 0.1 and errors[0] < errors[1] < 0.6
    with pytest.raises(tilewright.Error, match="no kind of weights 'mlp'"):
        tilewright.from_pretrained(tmp_path, precision={"mlp": "bfp4"})


def test_an_encoder_and_decoder_of_text(tmp_path):
    reference, inputs = checkpoint(tmp_path, "t5"), padded(20, 3, 9)
    inputs = {name: each.flip(1) for name, each in inputs.items()}
    model = tilewright.from_pretrained(tmp_path, **SMALL, source_length=24, device="sim:fast")
    assert len(check(model, reference, inputs, max_new_tokens=5).unique()) > 3
    check(model, reference, inputs, max_new_tokens=2, decoder_input_ids=torch.tensor([[7], [8], [9]]))
    with pytest.raises(tilewright.Error, match="25 tokens, and the model is compiled for 1 to 24"):
        model.generate(**padded(25))


def test_speech(tmp_path):
    torch.manual_seed(0)
    sizes = {f"{half}_{name}": 2 for half in ("encoder", "decoder") for name in ("layers", "attention_heads")}
    sizes |= {"encoder_ffn_dim": 40, "decoder_ffn_dim": 40, "d_model": 32, "max_source_positions": 50}
    config = transformers.WhisperConfig(**TOKENS, **sizes, decoder_start_token_id=95, init_std=0.5)
    reference = transformers.WhisperForConditionalGeneration(config).eval()
    special = {"lang_to_id": {"<|en|>": 96, "<|de|>": 97}, "task_to_id": {"transcribe": 98, "translate": 99}}
    reference.generation_config = transformers.GenerationConfig(
        **special, no_timestamps_token_id=100, decoder_start_token_id=95, eos_token_id=2, pad_token_id=2
    )
    reference.save_pretrained(tmp_path)
    transformers.WhisperFeatureExtractor(chunk_length=1).save_pretrained(tmp_path)
    model = tilewright.from_pretrained(tmp_path, **SMALL, device="sim:fast")
    for options in ({}, {"language": "german", "task": "translate"}):
        check(model, reference, {"input_features": torch.randn(2, 80, 100)}, max_new_tokens=4, **options)
    config = copy.deepcopy(reference.generation_config)
    config.language, config.task, config.max_length = "german", "translate", 7
    check(model, reference, {"input_features": torch.randn(1, 80, 100)}, generation_config=config)


@pytest.mark.parametrize(
    ("family", "message"), [("mamba", "keeps other state than keys and values"), ("mpt", "to work with a static cache")]
)
def test_a_model_without_such_a_cache_is_refused(tmp_path, family, message):
    checkpoint(tmp_path, family, hidden_size=32, num_hidden_layers=1)
    with pytest.raises(tilewright.Error, match=message):
        tilewright.from_pretrained(tmp_path)


def test_rotary_embeddings_that_change_are_refused(tmp_path):
    checkpoint(tmp_path, "llama", rope_parameters={"rope_type": "dynamic", "factor": 2.0, "rope_theta": 1e4})
    with pytest.raises(tilewright.Error, match="'dynamic' rotary embeddings"):
        tilewright.from_pretrained(tmp_path)


def words_after(reference, tokens):
    made = reference.generate(torch.tensor([tokens]), max_new_tokens=3)[0, len(tokens) :].tolist()
    return made, " ".join(f"w{token}" for token in made)


def test_the_command_chats(llama):
    _, reference, folder = llama
    command = [sys.executable, "-m", "tilewright._language.command", folder / "saved", "--max-new-tokens=3"]
    site = {"PYTHONPATH": str(Path(tilewright.__file__).parents[1])}
    done = subprocess.run(command, input="w7 w8\nw9\n", capture_output=True, text=True, env=os.environ | site)
    first, said = words_after(reference, [4, 7, 8, 5])
    assert done.stdout.splitlines() == [said, words_after(reference, [4, 7, 8, 4, *first, 4, 9, 5])[1]], done.stderr


def test_the_example_generates_without_python(llama, packages, tmp_path):
    _, reference, folder = llama
    prefix, source = packages / "site/tilewright/prefix", Path(__file__).parents[2] / "examples/generate.cpp"
    flags = [f"-I{prefix}/include", f"-L{prefix}/lib", f"-Wl,-rpath,{prefix}/lib", "-ltilewright"]
    subprocess.run([shutil.which("c++"), source, *flags, "-o", tmp_path / "generate"], check=True)
    prompt = padded(40)["input_ids"][0].tolist()
    command = [tmp_path / "generate", folder / "saved/model.ttb", "sim:fast", "3", "2", *map(str, prompt)]
    assert list(map(int, subprocess.check_output(command).split())) == words_after(reference, prompt)[0]


RANK = """
import os, sys, tilewright
model = tilewright.from_pretrained(sys.argv[1], **{options}, device="sim:fast", distributed=True)
print(model.generate(**{inputs}, max_new_tokens=4, repetition_penalty=2.0).tolist(), flush=True)
if os.environ["RANK"] == "0":
    os._exit(0)
model.generate([[5]], max_new_tokens=4)
"""


def test_two_ranks_give_the_tokens_of_one_until_one_dies(llama, tmp_path):
    _, reference, folder = llama
    inputs = padded(35, 4, 9)
    script = RANK.format(options=SMALL, inputs={name: each.tolist() for name, each in inputs.items()})
    start = "import os, torch.distributed as d\n"
    start += f"d.init_process_group('gloo', 'file://{tmp_path}/store', world_size=2, rank=int(os.environ['RANK']))"
    shared = os.environ | {"PYTHONPATH": str(Path(tilewright.__file__).parents[1]), "GLOO_SOCKET_IFNAME": "lo"}
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    command = [sys.executable, "-c", start + script, folder]
    ranks = [subprocess.Popen(command, env=shared | {"RANK": rank}, **pipes) for rank in "01"]
    (first, problem), (second, last_words) = (rank.communicate(timeout=600) for rank in ranks)
    wanted = reference.generate(**inputs, max_new_tokens=4, repetition_penalty=2.0).tolist()
    assert first == second == f"{wanted}\n", problem + last_words
    assert ranks[1].returncode == 1 and "rank 1 has lost another rank" in last_words


def test_a_stock_causal_model_compiles(llama):
    reference, tokens = llama[1], padded(5)["input_ids"]
    logits = tilewright.compile(reference, tokens, device="sim:fast")(tokens)
    torch.testing.assert_close(logits, reference(tokens).logits.detach(), atol=1e-4, rtol=0)
    assert reference.config.use_cache


def test_the_back_end_updates_a_static_cache(llama, monkeypatch):
    reference, counted, run = llama[1], [], tilewright._tools.run
    monkeypatch.setattr(tilewright._tools, "run", lambda *command: counted.append(command) or run(*command))
    compiled = torch.compile(reference.forward, backend="tilewright", options={"device": "sim:fast"}, dynamic=False)
    tokens, cache = padded(9)["input_ids"], transformers.StaticCache(reference.config, max_cache_len=16)
    with torch.no_grad():
        steps = [compiled(part, cache=cache).logits for part in tokens.split([5, 1, 1, 1, 1], 1)]
        torch.testing.assert_close(torch.cat(steps, 1), reference(tokens).logits, atol=1e-4, rtol=0)
    assert len(counted) == 2 and cache.get_seq_length() == 9
