"""What goes to a node, and which node gets it. These need no Ray."""

import pickle
import socket
from dataclasses import replace
from functools import partial
from importlib.util import find_spec

import pytest
from helpers import context_of, copy_of, problem_of, require, settings

from taskmill.api.batches import Threads
from taskmill.api.context import Context
from taskmill.api.settings_file import read_settings
from taskmill.environments.history import Bases
from taskmill.environments.sandboxes.process import ProcessSandbox
from taskmill.environments.trees import read_tree
from taskmill.flows import cluster
from taskmill.flows.cluster.parcels import Immobile, Packer, open_shared, unpack
from taskmill.flows.cluster.placing import Backlog, Node, Wants, seat
from taskmill.flows.cluster.shelves import NodeShelf, files_of, fingerprint, fingerprints_in, forget
from taskmill.flows.cluster.use import ClusterUse
from taskmill.verifiers.in_image import ImageProblem
from taskmill.warehouse.errors import BadInput, Fault


@pytest.fixture(scope="module")
def problem(grown):
    return problem_of(grown, "kind = 'repair'")


def opened(parcel, layout):
    return unpack(
        parcel.data, lambda name, folder: open_shared(parcel.shared[name], folder and layout)
    )


def everything(parcel):
    return parcel.data + b"".join(parcel.shared.values())


def test_a_parcel_names_nothing_of_the_driver_and_opens_on_a_shelf(problem, tmp_path):
    start = problem.start
    parcel = Packer().pack([problem])
    assert str(problem.bench.layout.root).encode() not in everything(parcel)
    assert start["pyproject.toml"].data not in everything(parcel)
    shelf = NodeShelf(tmp_path, fingerprint(problem.bench))
    assert shelf.stock(partial(files_of, problem.bench))
    assert not shelf.stock(lambda: pytest.fail("It is fetched again."))
    (there,) = opened(parcel, shelf)
    assert there.bench.folder.is_relative_to(tmp_path)
    assert read_tree(there.bench.folder) == read_tree(problem.bench.folder)
    assert (there.start, there.baseline, there.task) == (start, problem.baseline, problem.task)
    assert fingerprints_in(tmp_path) == {shelf.fingerprint}
    forget(tmp_path, ["another"])
    assert fingerprints_in(tmp_path) == {shelf.fingerprint}
    forget(tmp_path, ["tally"])
    assert not [path for path in tmp_path.rglob("*") if path.is_file()]


def test_other_files_under_the_same_id_have_another_fingerprint(built, bench, tmp_path):
    other = context_of(copy_of(built, tmp_path / "copy")).bench(bench.environment.environment_id)
    assert fingerprint(other) == fingerprint(bench)
    (other.folder / "installed.txt").write_text("more")
    assert fingerprint(other) != fingerprint(bench)


def test_what_batches_share_is_no_part_of_each(problem):
    keys, packer = frozenset(f"{number:016}" for number in range(5000)), Packer()
    first, second = (packer.pack((replace(problem), keys, number)) for number in range(2))
    assert first.shared == second.shared
    assert len(first.data) < len(pickle.dumps((problem.task, problem.verifier))) + 1000
    assert opened(second, problem.bench.layout)[1:] == (keys, 1)


def test_settings_travel_without_their_addresses(problem):
    chosen = settings(
        refresh={"webhook": "https://h.test/SECRET"}, sources=["https://SECRET@h.test"]
    )
    parcel = Packer().pack((chosen, problem))
    assert b"SECRET" not in everything(parcel)
    assert opened(parcel, problem.bench.layout)[0].overlays == chosen.overlays


def test_what_needs_the_drivers_files_images_or_plugins_stays(grown, problem):
    builder, bench = context_of(grown).builder, problem.bench
    for part in (
        Bases(builder, None, "tally", None, (), ()),
        grown.root / "file",
        builder.bench(replace(bench.environment, image="sha256:0")),
        ImageProblem(problem.task, problem.verifier, bench.limits),
        settings(overlays={"plugins": ["my.kinds"]}),
    ):
        with pytest.raises(Immobile):
            Packer().pack((problem, part))
    with pytest.raises(Immobile):
        Packer().pack("no workbench")


def node(name, cpus=1, has=""):
    return Node(name, name, cpus, set(has))


def backlog_of(environments):
    backlog = Backlog()
    for name in environments:
        backlog.add(Wants(frozenset(name)), name)
    return backlog


def placed(backlog, *nodes):
    return sorted(f"{node.name}:{job}" for node, _, job in backlog.assign(nodes))


def test_batches_go_where_their_environment_is():
    assert placed(backlog_of("xy"), node("a", has="y"), node("b", has="x")) == ["a:y", "b:x"]
    assert placed(backlog_of("xx"), node("a", 2), node("b", 2, "x")) == ["b:x", "b:x"]


def test_no_node_idles_and_it_fetches_what_others_lack():
    assert placed(backlog_of("xx"), node("a"), node("b", has="x")) == ["a:x", "b:x"]
    assert placed(backlog_of("xxxy"), node("a"), node("b", has="x")) == ["a:y", "b:x"]
    assert placed(backlog_of("xyxy"), node("a", 2), node("b", 2)) == ["a:x", "a:x", "b:y", "b:y"]


def test_a_lost_batch_waits_for_another_node_if_there_is_one():
    a, b, backlog = node("a", has="x"), node("b"), Backlog()
    backlog.add(Wants(frozenset("x")).after_loss(a), "x")
    b.busy = 1
    assert placed(backlog, a, b) == []
    assert placed(backlog, a) == ["a:x"]


def test_a_batch_that_no_node_can_run_is_given_back():
    a, b, backlog = node("a"), node("b"), backlog_of("x")
    a.unfit = {"x"}
    assert (placed(backlog, a), backlog.unwanted([a, b]), backlog.unwanted([])) == ([], [], [])
    assert backlog.unwanted([a]) == ["x"]


def test_desks_fill_the_node_that_has_the_environment_and_then_the_others():
    nodes = [node("a", 2), node("b", 2, "x")]
    assert [seat(Wants(frozenset("x")), nodes).name for _ in range(4)] == list("bbaa")


@pytest.mark.parametrize("address", ["auto", "ray://head:10001", "head", "head:0", "head:70000"])
def test_an_address_must_be_a_host_and_a_port(tmp_path, address):
    (path := tmp_path / "taskmill.toml").write_text(f'[ray]\naddress = "{address}"\n')
    with pytest.raises(BadInput, match=r"ray\.address: This must be the head's host and port"):
        read_settings(path)


def join(built, sandbox):
    """At a port of ours, on which nothing listens."""
    with socket.socket() as ours:
        ours.bind(("127.0.0.1", 0))
        chosen = settings(ray={"address": f"127.0.0.1:{ours.getsockname()[1]}"})
        context = Context(context_of(built).layout, chosen, Threads(1))
        context.sandbox = sandbox
        with cluster.on_cluster(context, ClusterUse()):
            pass


def test_a_missing_extra_is_named(built, monkeypatch):
    monkeypatch.setattr(cluster, "find_spec", lambda name: None)
    with pytest.raises(BadInput, match="Install taskmill's `ray` extra"):
        join(built, ProcessSandbox())


def test_nodes_do_not_go_without_isolation_unless_that_is_named(built):
    require(find_spec("prefect_ray"), "The `ray` extra is not installed.")
    with pytest.raises(BadInput, match="none that isolates"):
        join(built, ProcessSandbox())


@pytest.mark.system
def test_a_cluster_that_does_not_answer_is_told_of_at_once(built, bwrap):
    require(find_spec("prefect_ray"), "The `ray` extra is not installed.")
    with pytest.raises(Fault, match=r"does not answer \(Connection refused\)\. Start it"):
        join(built, bwrap)
