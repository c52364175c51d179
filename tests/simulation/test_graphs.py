"""Graphs as people save them, and generated ones."""

import gzip
import lzma

import networkx as nx
import numpy as np
import pytest

from crawlproject.formats.textfiles import FileError
from crawlproject.simulation import graphs, synthetic

A, B, C = (f"https://a.test/{name}" for name in "abc")


def links(graph):
    return {(graph.name(node), graph.name(target)) for node in range(len(graph)) for target in graph.links(node)}


def load(tmp_path, content):
    file = tmp_path / "links.txt"
    file.write_bytes(content.encode() if isinstance(content, str) else content)
    return graphs.load(file)


@pytest.mark.parametrize(
    "content",
    [
        "7\t100000\n100000\t3\n",
        "# SNAP\n# FromNodeId\tToNodeId\n7  100000\n\n# more\n 100000 3",
        "\ufeffMy links\r\n\r\na;b\r\n7;100000\r\n;\r\n100000;3\r\n",
        "7,100000\r100000,3\r",
        '"7","100000"\n"100000","3"\n',
        "target,source\n100000,7\ntarget,source\n3,100000\n",
        ",u,v\n0,7.0,100000.0\n1,100000.0,3.0\n",
        "7.000e+00 1e+05\n1e+05 3\n",
        "7 100000 {'weight': 2}\n100000 3 {}\n",
        "7 -> 100000\n100000 -> 3\n",
        "7 100000\n7 7\n100000 3\n7 100000\n",
        "%%MatrixMarket matrix coordinate pattern general\n100000 100000 2\n7 100000\n100000 3\n",
        "7\t100000\n100000\t3\n".encode("utf-16"),
        gzip.compress(b"7 100000\n100000 3\n", mtime=0),
        lzma.compress(b"7 100000\n100000 3\n"),
    ],
)
def test_ids(tmp_path, content):
    graph = load(tmp_path, content)
    assert links(graph) == {("7", "100000"), ("100000", "3")}
    assert (len(graph), len(graph.targets), graph.name(graph.seeds[0])) == (3, 2, "7")


@pytest.mark.parametrize(
    "content",
    [
        f"{A} {B}\n{B} {C}\n",
        f"{A},{B}#top\nHTTPS://A.test/b,{C}?utm_source=x\n{A},mailto:a@a.test\n",
        f'Type,Source,Destination,Anchor\nHyperlink,{A},{B},"two,\nlines"\nHyperlink,{B},{C},\n',
        f"1\t{A}\tcafé\t{B}\t200\n2\t{B}\t\t{C}\t200\n".encode("cp1252"),
    ],
)
def test_urls(tmp_path, content):
    graph = load(tmp_path, content)
    assert links(graph) == {(A, B), (B, C)}
    assert graph.urls == [A, B, C]


def test_names(tmp_path):
    assert links(load(tmp_path, "home about\nabout team\n")) == {("home", "about"), ("about", "team")}


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("0 1\n# note\n1 x\n", "line 3: expected an id, but found 'x'"),
        ("0 1\n1 2\n2\n", "line 3: a link needs a source and a target"),
        ("0 x\n0 1\n1 2\n", "line 1: expected an id"),
        ("about 0\t1\n0\t2\n1\t2\n", "line 1: expected an id, but found 'about 0'"),
        ("0 1\n1 -2\n", "line 2: expected an id"),
        ("0 1\n1 2.5\n", "line 2: expected an id"),
        ("0,1\n#N/A,2\n1,2\n", "line 2: expected an id"),
        ("0,1\n1,1.23457E+11\n", "line 2: expected an id"),
        (f"{A},{B}\n{B},http://[\n", "line 2: expected a URL"),
        (f'{A},{B}\n{B},"{C}\n{C},{A}\n', "line 2: expected a URL"),
        ("Dear reader, this is\nno graph at all\n", "line 1: expected two ids or two URLs"),
        ('<?xml version="1.0"?>\n<graphml/>', "line 1: this looks like XML"),
        ("", "holds no links"),
        ("source,target\n", "holds no links"),
        (b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR", "not a text file"),
        (gzip.compress(b"0 1\n" * 99, mtime=0)[:-9], "Cannot read"),
    ],
)
def test_a_malformed_file_is_named_with_its_line(tmp_path, content, message):
    with pytest.raises(FileError, match=message) as raised:
        load(tmp_path, content)
    assert "links.txt" in str(raised.value)


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "edges.tsv.gz").write_bytes(gzip.compress(b"0\t1\n1\t3\n1\t2\n"))
    (tmp_path / "urls.txt").write_text(f"{A}\n{B}\n{C}\n{C}\n")
    (tmp_path / "seeds.txt").write_text("1\n")
    return tmp_path


def test_a_graph_folder(folder):
    graph = graphs.load(folder)
    assert graph.links(1).tolist() == [3, 2]
    assert graph.reachable.tolist() == [False, True, True, True]
    assert len(set(graph.keys)) == 4  # though a URL repeats
    assert graphs.with_seeds(graph, f"{B}, {A}").seeds.tolist() == [1, 0]
    assert not graph.page_order
    (folder / "page-order").touch()
    assert graphs.load(folder).page_order


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("edges.tsv", "0\t1\n1\t4\n", r"edges.tsv, line 2: expected an id from 0 to 3"),
        ("seeds.txt", "0\n9\n", r"seeds.txt, line 2: The seed '9'"),
        ("seeds.txt", "\n", r"seeds.txt names no seeds"),
        ("urls.txt", f"{A}\n\n{B}\n{C}\n", r"urls.txt, line 2"),
    ],
)
def test_a_malformed_graph_folder(folder, name, content, message):
    (folder / name).write_text(content)
    with pytest.raises(FileError, match=message):
        graphs.load(folder)


def test_true_rank_is_networkx_pagerank_on_the_reachable_part(tmp_path):
    whole = nx.gnm_random_graph(80, 160, seed=1, directed=True)
    graph = load(tmp_path, "\n".join(nx.generate_edgelist(whole)))
    seed = int(graph.name(graph.seeds[0]))
    expected = nx.pagerank(whole.subgraph({seed} | nx.descendants(whole, seed)), tol=1e-13, max_iter=500)
    assert 10 < len(expected) < len(graph)
    assert graph.rank == pytest.approx([expected.get(int(graph.name(n)), 0) for n in range(len(graph))], rel=1e-6)


def test_a_made_up_earlier_crawl_lacks_its_share():
    graph = synthetic.generate(500)
    earlier = graph.earlier(0.2)
    assert [earlier(key) for key in graph.keys.tolist()].count(None) == 100
    assert earlier.values.mean() == pytest.approx(1)


@pytest.mark.parametrize(("pages", "sites"), [(1, None), (2, 5), (300, 1), (5000, 80)])
def test_a_generated_web_is_whole_and_repeatable(pages, sites):
    graph = synthetic.generate(pages, sites)
    assert graph.reachable.sum() == len(set(graph.urls)) == pages
    assert len({url.split("/")[2] for url in graph.urls}) == min(sites or 1, pages)
    assert links(graph) == links(synthetic.generate(pages, sites))


def test_a_generated_web_has_heavy_tails():
    graph = synthetic.generate(10_000)
    sizes = np.unique([url.split("/")[2] for url in graph.urls], return_counts=True)[1]
    for counts in (sizes, np.bincount(graph.targets), np.diff(graph.offsets)):
        assert counts.max() > 20 * np.median(counts)
