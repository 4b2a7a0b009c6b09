import json

import numpy as np
import pytest
from typer.testing import CliRunner

from taskmill.api import Workspace
from taskmill.cli.commands import app
from taskmill.datasets.efficiency import curve_of, efficiency_of
from taskmill.datasets.log_tables import count_in
from taskmill.warehouse.errors import BadInput

# At 1, 2 and 4 thousand tokens, `code` has the loss that `base` has at twice as many.
LOSSES = {"base": (3.5, 3.25, 3.0), "code": (3.25, 3.0, 2.75)}
STEPS = (1, 2, 4)
EVALS = [(mix, s, loss) for mix in LOSSES for s, loss in zip(STEPS, LOSSES[mix], strict=True)]


def long(header, row):
    return {"all.log": "\n".join([header, *(row.format(m=m, s=s, v=v) for m, s, v in EVALS)])}


def wide(header, row):
    cells = zip(STEPS, *LOSSES.values(), strict=True)
    return {"all.csv": "\n".join([header, *(row.format(s=s, a=a, b=b) for s, a, b in cells)])}


def each(name, row, start="", between="\n", end=""):
    return {
        name.format(mix): start
        + between.join(row.format(s=s, v=v) for m, s, v in EVALS if m == mix)
        + end
        for mix in LOSSES
    }


def measured(folder, files, encoding="utf-8", **options):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text, encoding)
    return Workspace.efficiency(*(folder / name for name in files), baseline="base", **options)


FORMS = {
    "long": long("mix,tokens,val_loss", "{m},{s}000,{v}"),
    "wide": wide("Tokens seen,base,code", '"{s},000",{a},{b}'),
    "wide with metrics": wide("tokens (k)\tbase_val_loss\tcode_val_loss", "{s}\t{a}\t{b}"),
    "wide with its own tokens": wide(
        "base tokens,base loss,code tokens,code loss", "{s}000,{a},{s}000,{b}"
    ),
    "decimal commas": {
        "all.csv": "sep=;\nLoss, by tokens;;\n\nMix;Tokens;Validation loss\n"
        + "\n".join(f"{m};{s}.000;{str(v).replace('.', ',')}" for m, s, v in EVALS)
    },
    "remarks": wide("tokens,BASE,code,Remarks", "{s}000,{a},{b},checked"),
    "objects in cells": wide("tokens,base,code,plot", "{s}000,{a},{b},{{'_type': 'image'}}"),
    "jsonl among other lines": long(
        "[12:00] Starting", '{{"mix": "{m}", "tokens": {s}000, "val_loss": {v}, "lr": null}}'
    ),
    "typed by hand": {
        "all.csv": "mix,tokens,val loss\nBase.,1k,3.5\nbase,2k,3.25\n,4k,3\n"
        "code,1k,3.25\n,2k,3\nCode,4k,2.75\nTotal,14k,18.75"
    },
    "rows of training loss": long("run,step,loss,val_loss", "{m},{s},9,{v}\n{m},{s}5,9,"),
    "a row for each split": long("run,step,split,loss", "{m},{s},val,{v}\n{m},{s},train,9"),
    "a row for each metric": long("dir_name,step,tag,value", "{m},{s},eval/loss,{v}\n{m},{s},lr,9"),
    "jsonl": long("", '{{"mix": "{m}", "tokens": {s}e3, "eval": {{"loss": {v}}}}}'),
    "wandb chart": wide(
        '"train/global_step","base - _step","base - eval/loss","base - eval/loss__MIN",'
        '"code - _step","code - eval/loss","code - eval/loss__MAX"',
        '"{s}","7{s}","{a}","9","8{s}","{b}","9"',
    ),
    "wandb history": each(
        "{}/history.jsonl",
        '{{"_step": 7{s}, "train/global_step": {s}, "train/num_tokens": {s}000, "train/loss": 9}}\n'
        '{{"_step": 8{s}, "train/global_step": {s}, "eval/loss": {v}}}',
        end='\n{"_step": 9',
    ),
    "tensorboard csv": each("run-{}-tag-eval_loss.csv", "1.7e9,{s},{v}", "Wall time,Step,Value\n"),
    "tensorboard json": each("{}.json", "[1.7e9, {s}, {v}]", "[", ",", "]"),
    "trainer state": each(
        "{}/checkpoint-4/trainer_state.json",
        '{{"step": {s}, "loss": 9, "grad_norm": 1}}, {{"step": {s}, "eval_loss": {v}}}',
        '{"global_step": 4, "log_history": [',
        ",\n",
        "]}",
    ),
    "printed": each(
        "{}.out",
        "{{'loss': 9, 'grad_norm': nan}}\n 5%|#|"
        "{{'eval_loss': '{v}', 'num_input_tokens_seen': {s}000}}",
        "Loading the model\n",
    ),
    "resumed": {
        "base.csv": "step,val_loss\n0,11\n1,3.5\n2,3.4\n3,nan\nstep,val_loss\n2,3.25\n4,3.0",
        "code.csv": "step,val_loss\n4,2.75\n2,3.0\n1,3.25",
    },
}


@pytest.mark.parametrize("form", FORMS)
def test_logs_read_alike_however_they_were_saved(tmp_path, form):
    (mix,) = measured(tmp_path, FORMS[form], tokens_per_step=1000).mixes
    found = [(p.loss, p.baseline_tokens, p.tokens, p.efficiency) for p in mix.points]
    assert (mix.name, found) == ("code", [(3.25, 2000, 1000, 2), (3.0, 4000, 2000, 2)])


def test_columns_can_be_named_and_each_mix_have_its_own_step(tmp_path):
    files = long("arm,batches,xent,val_loss", "{m},{s},{v},9")
    names = {"mix_column": "arm", "step_column": "batches", "loss_columns": ["xent"]}
    found = measured(tmp_path, files, "utf-16", tokens_per_step={"code": 4, None: 1}, **names)
    assert found.mixes[0].overall == pytest.approx(0.5)


@pytest.mark.parametrize(
    ("files", "message"),
    [
        (long("mix,step,val_loss", "{m},{s},{v}"), "--tokens-per-step"),
        (long("mix,tokens,loss,grad_norm", "{m},{s},{v},1"), "--loss-column"),
        (long("mix,tokens,train_loss", "{m},{s},{v}"), "--loss-column"),
        (long("mix,tokens,eval_a_loss,eval_b_loss", "{m},{s},{v},1"), "several columns"),
        (long("mix,tokens,val_loss", "{m},{s},3,5"), "line 2: it has 4 cells"),
        (long("mix,tokens,val_loss", "{m},{s},#REF!"), "line 2: '#REF!'"),
        (long("mix,tokens,val_loss", "{m}s,{s},{v}"), "Did you mean 'bases'"),
        (long("mix,tokens,val_loss", "{m},{s},{v}\n{m},{s},4"), "several runs"),
        ({"base.csv": "tokens,val_loss\n1,3"}, "only base"),
        ({"base.csv": "step,tokens,val_loss\n1,50,3\n2,99,2\n3,49,1"}, "falls after step 2"),
        ({"base.csv": ""}, "no header"),
    ],
)
def test_a_log_that_would_be_misread_is_refused(tmp_path, files, message):
    with pytest.raises(BadInput, match=message):
        measured(tmp_path, files)


@pytest.mark.parametrize(
    ("text", "mark", "count"),
    [
        ("1,500", ".", 1500),
        ("1.500", ",", 1500),
        ("1,500", ",", 1.5),
        ("1.500.000", ".", 1.5e6),
        ("1\u202f500\u202f000,0", ",", 1.5e6),
        ("15,00,000", ".", 1.5e6),
        ("1,5E+06", ",", 1.5e6),
        ("1.5B", ".", 1.5e9),
    ],
)
def test_counts_are_read_as_people_write_them(text, mark, count):
    assert count_in(text, mark) == count


def test_losses_between_evaluations_are_interpolated_and_none_beyond():
    base = curve_of("base", {100: 4.0, 10_000: 2.0})
    mix = efficiency_of(curve_of("mix", {10: 5.0, 100: 3.0, 10_000: 1.0}), base)
    assert [point.loss for point in mix.points] == [4, 3, 2]
    assert [point.efficiency for point in mix.points] == pytest.approx([10**0.5, 10, 10])
    assert efficiency_of(curve_of("ahead", {10: 1.9, 20: 1.5}), base).final is None


def test_a_spike_and_late_overfitting_leave_the_rest_of_a_curve_alone():
    losses = [5, 4, 3.6, 9, 3.2, 3, 2.8, 2.8, 3.5, 4, 4.5, 5]
    curve = curve_of("mix", dict(enumerate(losses, 1)))
    assert curve.fitted == [(1, 5), (2, 4), (3, 3.6), (5, 3.2), (6, 3), (7, 2.8)]


def test_a_known_efficiency_is_recovered_through_noise():
    chance, tokens = np.random.default_rng(0), np.linspace(1e7, 3e9, 300)
    base, mix = (
        curve_of("", dict(zip(tokens, 2 + 400 * (k * tokens) ** -0.3 + noise, strict=True)))
        for k, noise in zip((1, 1.5), chance.normal(0, 0.01, (2, 300)), strict=True)
    )
    assert efficiency_of(mix, base).overall == pytest.approx(1.5, rel=0.03)


def test_the_command_needs_no_workspace_and_draws_a_plot(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, text in each("lr=1 {}.csv", "{s},{v}", "step,loss\n").items():
        (tmp_path / name).write_text(text)
    arguments = ["efficiency", "old=lr=1 base.csv", "lr=1 code.csv", "--baseline", "old", "--json"]
    done = CliRunner().invoke(app, [*arguments, "--tokens-per-step", "1k", "-o", "plot.png"])
    (mix,) = json.loads(done.output)["mixes"]
    assert (mix["name"], mix["final"]["tokens"], mix["overall"]) == ("lr=1 code", 2000, 2)
    assert (tmp_path / "plot.png").read_bytes().startswith(b"\x89PNG")
    assert not (tmp_path / "workspace").exists()
