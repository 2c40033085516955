import pytest
import yaml

from class_dist import UserError, sweep
from class_dist.experiments.study import read_study
from class_dist.settings import CONFIGS
from runs import CONFIG, same_weights, settings, weights


def study(scenes, folder, methods, **more):
    words = settings(scenes, folder)
    shared = dict(zip(words[2::2], words[3::2], strict=True))
    methods = {name: {"config": str(CONFIG)} | method for name, method in methods.items()}
    content = {"output": str(folder / "out"), "settings": shared, "methods": methods} | more
    (folder / "study.yaml").write_text(yaml.safe_dump(content))
    return folder / "study.yaml"


def test_a_sweep_shares_skips_and_survives_a_failure(scenes, finished_run, tmp_path):
    methods = {
        "broken": {"settings": {"CLASS_DIST.RATIO": "absent.json"}},
        "ours": {"grid": {"CLASS_DIST.TAU": [0.1, 0.99]}},
    }
    with pytest.raises(UserError, match=r"broken/seed_0: .*absent.json"):
        sweep(study(scenes, tmp_path, methods))
    out = tmp_path / "out"
    assert len(list(out.glob("burn_in/*"))) == 1
    assert same_weights(weights(out / "ours_TAU=0.1/seed_0"), weights(finished_run))

    methods["broken"] = {"settings": {"CLASS_DIST.TARGET_LABELS": "none"}}
    result = sweep(study(scenes, tmp_path, methods))
    assert [name for name, state in result["runs"].items() if state != "done"] == ["broken/seed_0"]
    assert result["comparison"]["baseline"] == "broken"
    assert result["comparison"]["rows"][2]["interval"] == [0, 0]  # At that τ it learns no target.
    assert (out / "comparison.html").exists()

    longer = sweep(tmp_path / "study.yaml", overrides=["SOLVER.MAX_ITER", 9], dry_run=True)
    assert list(longer["runs"].values()) == ["done", "to run", "to run", "to run"]
    with pytest.raises(UserError, match=r"another SEMISUPNET\.EMA_KEEP_RATE"):
        sweep(tmp_path / "study.yaml", overrides=["SEMISUPNET.EMA_KEEP_RATE", 0.9])


def test_only_equal_burn_ins_are_shared(scenes, tmp_path):
    both = {"CLASS_DIST.SOURCE_VIEWS": "both"}
    methods = {"a": {}, "b": {"settings": both}, "c": {"grid": {"SOLVER.BASE_LR": ["1e-3"]}}}
    methods["d"] = {"settings": {"CLASS_DIST.TARGET_LABELS": "only"}}
    methods["e"] = {"settings": {"CLASS_DIST.TARGET_LABELS": "supervised"}}
    methods["f"] = {"settings": {"SOLVER.BASE_LR": 0.1}, "burn_in": str(CONFIG)}
    runs = sweep(study(scenes, tmp_path, methods, seeds=[0, 1]), dry_run=True)["runs"]
    assert sum(name.startswith("burn_in/") for name in runs) == 4 * 2


@pytest.mark.parametrize(
    "text, message",
    [
        ("method: [a.yaml]", "not 'method'"),
        ("methods: [a.yaml]\nseeds: [0, 0]", "twice"),
        ("methods: [a.yaml, b/a.yaml]", "one file name"),
        ("methods: [a.yaml]\nseeds: [one]", "one"),
        ("methods: [a.yaml]\ngrid: {SEED: [1, 2]}", "comes from `seeds`"),
        ("methods: [a.yaml]\nbaseline: b", "none of its methods"),
        ("methods: [a.yaml]\ngrid:\n" + "".join(f"  K{i}: [1, 2]\n" for i in range(40)), "limit"),
    ],
)
def test_a_bad_study_is_named(tmp_path, text, message):
    (tmp_path / "bad.yaml").write_text(text)
    with pytest.raises(UserError, match=rf"bad\.yaml.*{message}"):
        read_study(tmp_path / "bad.yaml")


@pytest.mark.parametrize("file", sorted(CONFIGS.glob("studies/*.yaml")), ids=lambda file: file.stem)
def test_every_shipped_study_is_valid(file, tmp_path):
    result = sweep(file, output=tmp_path, dry_run=True)
    assert set(result["runs"].values()) == (set() if read_study(file).ratios else {"to run"})
