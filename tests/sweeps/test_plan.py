import random
from pathlib import Path

import pytest

import avdialog
from avdialog.base.readers import toml_line
from avdialog.sweeps.grid import runs_of, settings_of
from avdialog.sweeps.plan import read_plan
from support.commands import cli, model_file
from support.sweeps import checkpoints, plan

pytestmark = pytest.mark.usefixtures("desk")

GOOD = '[[models]]\nmodel = "openai:m-1"\n\n[[benchmarks]]\nbenchmark = "avi"\ndata = "levels"\n'
MODEL, SECOND = GOOD + "[[models]]\n", GOOD + '[[benchmarks]]\nname = "b"\n'
AVI = SECOND + 'benchmark = "avi"\ndata = "levels"\n'
PRICED = GOOD.replace('m-1"', 'm-1"\nprices = { input = 1, output = 1 }')
#: Each plan has `#!` on the line of its fault.
FAULTS = [
    ("limt = 3 #!\n" + GOOD, 'did you mean "limit"'),
    ("limit = true #!\n" + GOOD, "must be a number"),
    ("max_cost = -1 #!\n" + GOOD, "max_cost"),
    ('judge = "nonsense" #!\n' + GOOD, "is not a model"),
    (GOOD + "max_cost = 3 #!\n", "move it to the top"),
    (GOOD + "limit = = 3 #!\n", "not valid TOML"),
    (GOOD + '[[models]] #!\nname = "x"\n', 'no key "model"'),
    (MODEL + 'model = "opnai:x" #!\n', "is not a model"),
    (MODEL + 'model = "absent.toml" #!\n', "absent.toml"),
    (MODEL + 'model = "openai:x"\ntemprature = 1 #!\n', 'did you mean "temperature"'),
    (MODEL + 'model = "openai:x"\napi_key = "sk-secret" #!\n', "environment variable"),
    (MODEL + 'model = "openai:x"\n[models.prices]\noutput = 1\ninput = "x" #!\n', "prices.input"),
    (MODEL + 'model = "hf:out/checkpoint-*" #!\n', "matches no checkpoint"),
    (MODEL + 'model = "hf:outt/checkpoint-5" #!\nstep = 3\n', "matches no checkpoint"),
    (MODEL + 'model = "hf:/absent/model" #!\n', "matches no checkpoint"),
    (MODEL + 'model = "hf:levels" #!\n', "has no config.json"),
    (MODEL + 'model = "hf:levels/*"\nstep = 3 #!\n', "several checkpoints"),
    (MODEL + 'model = "openai:x"\ncheckpoints = "levels/*" #!\n', "{checkpoint}"),
    (MODEL + 'model = "openai:{checkpoint}" #!\n', "stands for nothing"),
    (MODEL + 'model = "python:absent_module:load" #!\n', "is not found"),
    (MODEL + 'model = "openai:x"\nname = "OpenAI/m-1" #!\n', "of line 1"),
    (GOOD + '[[benchmarks]] #!\nbenchmark = "avi"\n', "share a folder"),
    (SECOND + 'benchmark = "avii" #!\n', 'did you mean "avi"'),
    (SECOND + 'benchmark = "avi"\nData = "levels/absent/deep" #!\n', "levels/absent"),
    (AVI + "limit = 0 #!\n", "limit"),
    (AVI + 'tasks = [ #!\n"AVH",\n"AVX"]\n', "unknown task"),
    (AVI + 'only = "nonsense" #!\n', "no difficulty"),
    (AVI + 'rules = "loose" #!\n', "rules"),
    (AVI + 'drop = "smell" #!\n', "smell"),
    (AVI + 'voice = "espeak" #!\n', "cannot change the sound"),
    (AVI + 'prompts = "absent.toml" #!\n', "absent.toml"),
    (AVI + 'judge = "hf:levels" #!\n', "has no config.json"),
    (AVI + "[benchmarks.set]\nnonsense = 1 #!\n", "nonsense"),
    ('benchmarks = ["avi"]\nmodels = [\n"openai:a",\n{ model = "b" }, #!\n"openai:c"]', "a model"),
    ("max_cost = 1\n" + GOOD.replace('m-1"', 'm-1" #!'), "needs the prices"),
    ("max_cost = 1\n" + PRICED + 'judge = "openai:j" #!\n', "prices of openai:j"),
    ("max_cost = 1 #!\n" + GOOD.replace("openai:m-1", "baseline:random"), "no API model"),
]


@pytest.mark.parametrize(("text", "cause"), FAULTS)
def test_a_fault_is_refused_with_its_line_before_any_request(text, cause, server):
    line = text[: text.index("#!")].count("\n") + 1
    done = cli("sweep", plan(text, ""), "--out", "sweep")
    assert (done.exit_code, server.bodies, Path("sweep").exists()) == (2, [], False)
    assert "plan.toml" in done.stderr
    assert f"line {line}" in done.stderr.partition("\n")[0], done.stderr
    assert cause in done.stderr
    assert "sk-secret" not in done.stderr


def test_a_plan_lacks_nothing_and_has_a_size_limit():
    for text, cause in (('models = ["openai:m"]', "no benchmarks"), ("#" * 70_000, "64 KiB")):
        with pytest.raises(avdialog.InputError, match=cause):
            avdialog.sweep(plan(text, ""), "sweep")


def test_a_key_is_found_on_its_line_whatever_stands_around_it():
    rng, path = random.Random(0), Path("some.toml")
    fillers = ["", "# x = 1", 'k{} = """\nx = 1\n"""', "k{} = [\n1,\n2,\n]", "k{} = {{ x = 1 }}"]
    for _ in range(30):
        blocks = [rng.choice(fillers).format(n) for n in range(rng.randrange(12))]
        blocks.insert(at := rng.randrange(len(blocks) + 1), "x = 2")
        path.write_bytes("\n".join(blocks).replace("\n", rng.choice(["\n", "\r\n"])).encode())
        assert toml_line(path, lambda t: "x" in t) == "\n".join(blocks[: at + 1]).count("\n") + 1


def models_of(table):
    read = read_plan(plan(f'benchmarks = ["avi"]\n[[models]]\n{table}\n', ""))
    return read, [run.model for run in runs_of(read, [])]


@pytest.mark.parametrize(
    ("pattern", "steps"),
    [
        ("*", {"global_step_30": 30, "v2-Step500": 500, "iter_0007": 7, "step9_loss0.3": 9}),
        ("*", {"40": 40, "llama-3": None, "final": None, "step-1k": None, "step-1.5": None}),
        ("model_*", {"model_12": 12, "model_best": None}),
        ("checkpoint-1*", {"checkpoint-100": 100, "checkpoint-1": 1}),
        ("*", {"step_1_000": None}),
        ("seed*", {"seed42": None}),
        ("seed*/checkpoint-5", {"seed1/checkpoint-5": 5, "seed42/checkpoint-5": 5}),
        ("ckpt_0412/*", {"ckpt_0412/final": None}),
        ("*/actor", {"step_5/actor": 5}),
    ],
)
def test_a_step_is_read_from_a_name_only_where_that_says_so(pattern, steps):
    checkpoints(*steps)
    Path("out/notes.txt").touch()
    found = models_of(f'model = "hf:out/{pattern}"')[1]
    assert {model.checkpoint.path.removeprefix("out/"): model.step for model in found} == steps


def test_the_trainers_state_decides_and_an_overwritten_folder_is_a_new_model():
    checkpoints(**{"best": 30, "checkpoint-5": 50, "checkpoint-7": 7})
    checkpoints(9)
    Path("out/checkpoint-9/trainer_state.json").write_text('{"global_st')
    assert {model.name: model.step for model in models_of('model = "hf:out/*"')[1]} == {
        "out/best@30": 30,
        "out/checkpoint-5@50": 50,
        "out/checkpoint-7": 7,
        "out/checkpoint-9": 9,
    }


def test_each_training_run_is_a_curve_and_tables_of_one_name_are_one():
    checkpoints("a/checkpoint-2", "a/checkpoint-10", "b/checkpoint-2")
    found = models_of('model = "hf:out/*/checkpoint-*"')[1]
    assert [(model.series, model.step) for model in found] == [
        ("out/a/checkpoint-*", 2),
        ("out/a/checkpoint-*", 10),
        ("out/b/checkpoint-*", 2),
    ]
    base = 'name = "x"\nmodel = "hf:org/base"\nstep = 0\n[[models]]\n'
    found = models_of(base + 'name = "x"\nmodel = "hf:out/a/*"')[1]
    assert [(m.series, m.step) for m in found] == [("x", 0), ("x", 2), ("x", 10)]


@pytest.mark.parametrize(
    ("names", "steps", "curves"),
    [
        ((), {"sft": 500, "dpo": 900}, 2),
        ((), {"epoch-1": 500, "epoch-2": 900}, 1),
        (("checkpoint-5", "checkpoint-9-merged"), {}, 2),
        (("step5_lr1e-4", "step9_lr1e-5"), {}, 2),
        (("epoch=0-step=5-loss=0.31", "epoch=1-step=9-loss=0.2"), {}, 1),
    ],
)
def test_only_one_training_runs_checkpoints_are_joined(names, steps, curves):
    checkpoints(*names, **steps)
    assert len({model.series for model in models_of('model = "hf:out/*"')[1]}) == curves


def test_a_hub_id_is_no_checkpoint_though_a_folder_has_its_owners_name():
    assert models_of('model = "hf:levels/model"')[1][0].checkpoint is None


def test_checkpoints_take_the_settings_of_a_model_file():
    checkpoints(3)
    model_file(Path("base.toml"), "hf:org/base", revision="main", max_tokens=7, dtype="float16")
    read, (model,) = models_of('model = "base.toml"\ncheckpoints = "out/*"\ndtype = "bfloat16"')
    found = settings_of(read, model).model_dump(
        include={"model", "max_tokens", "dtype", "revision"}
    )
    assert found == {
        "model": "hf:out/checkpoint-3",
        "max_tokens": 7,
        "dtype": "bfloat16",
        "revision": None,
    }
