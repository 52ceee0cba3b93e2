"""Data as people save it gives what the clean file gives, or a message that names the cause."""

import contextlib
import gzip
import io
import json
import pickle
import zipfile
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest
import safetensors.numpy
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import hearsim
from hearsim import InputError
from hearsim.data import open_input
from hearsim.scenario.files import bundled_scenarios

DATA = np.random.default_rng(1).normal(size=(11, 6)).astype(np.float32)
ALL = slice(None)
E4M3, E5M2 = DATA.astype(ml_dtypes.float8_e4m3fn), DATA.astype(ml_dtypes.float8_e5m2)


def table(data=DATA, separator=",", before="", label="{}", point=".", end="\n"):
    rows = (separator.join(repr(float(v)).replace(".", point) for v in row) for row in data)
    return before + "".join(label.format(row, rank=rank) + end for rank, row in enumerate(rows))


def text(content, encoding="utf-8"):
    def write(folder):
        (folder / "data.csv").write_bytes(content.encode(encoding))
        return folder / "data.csv"

    return write


def saved(name, save, suffix=""):
    def write(folder):
        save(str(folder / name))
        return folder / (name + suffix)

    return write


def per_rank(suffix, save, pattern="", ranks=range(11)):
    def write(folder):
        (folder / "per-rank").mkdir()
        for rank in ranks:
            save(str(folder / "per-rank" / f"step7_rank{rank}{suffix}"), DATA[rank])
        return folder / "per-rank" / pattern

    return write


def layers(path, row):
    safetensors.numpy.save_file({"layer10": row[4:], "layer2": row[:4].reshape(2, 2)}, path)


def header_of(length):
    """A safetensors file, whose first bytes are this length."""

    def save(path):
        entry = {"dtype": "F32", "shape": DATA.shape, "data_offsets": [0, DATA.nbytes]}
        header = json.dumps({"g": entry}).encode().ljust(length)
        Path(path).write_bytes(length.to_bytes(8, "little") + header + DATA.tobytes())

    return saved("a.safetensors", save)


def raw(name, content):
    return saved(name, lambda path: Path(path).write_bytes(content))


def zipped(*members):
    def save(path, _row=None):
        with zipfile.ZipFile(path, "w") as archive:
            for member in members:
                archive.writestr(member, "1,2\n")

    return save


def beside(write, name, content):
    def write_both(folder):
        path = write(folder)
        (path / name).write_bytes(content)
        return path

    return write_both


def model(path):
    halves = {"h/10": DATA[:, 4:], "h/2": DATA[:, :4].reshape(11, 2, 2), "step": np.arange(3)}
    np.savez(path, **{name: np.asfortranarray(values) for name, values in halves.items()})


def ranks_and_layers(path):
    parts = {"h.a": DATA[:, :1], "h.b": DATA[:, 1:], "other": DATA.astype(np.float16)}
    np.savez(path, **{f"rank{r}.{name}": parts[name][r] for r in range(11) for name in parts})


def mixed_layers(path, row):
    eight_bits = row.astype(ml_dtypes.float8_e4m3fn)
    safetensors.numpy.save_file({"h.0": row[:5], "h.1": row[5:], "head": eight_bits}, path)


NAMES = ",".join(f"w{i}" for i in range(6))
RANKS = ",".join(f"rank{r}" for r in range(11))
SAME = {
    "npy": saved("a.npy", lambda path: np.save(path, np.asfortranarray(DATA.astype(">f4")))),
    "npz": saved("a.npz", lambda path: np.savez(path, DATA)),
    "compressed": saved("a.npz", lambda path: np.savez_compressed(path, g=DATA, x=[1]), ":g"),
    "npz by rank": saved("a.npz", lambda path: np.savez(path, *DATA)),
    "safetensors": saved("a.safetensors", lambda p: safetensors.numpy.save_file({"g": DATA}, p)),
    "header length spells PK": header_of(0x4B50),
    "header length starts as a pickle": header_of(0x0480),
    "header length starts as npy": header_of(0x4E93),
    "header length starts as gzip": header_of(0x8B1F),
    "header length is a UTF-16 byte-order mark": header_of(0xFEFF),
    "header length reads as text": header_of(int.from_bytes(b"1,", "little")),
    "heading spells Parquet's signature": text(table(before="PAR1,b,c,d,e,f\n")),
    "heading starts as a pickle": text(table(before="€,b,c,d,e,f\n"), "cp1252"),
    "beside arrays of unusable types": saved(
        "a.npz", lambda path: np.savez(path, g=DATA, e=E5M2, names=["a"]), ":g"
    ),
    "layers without a header": text(table(label="{rank}.weight,{}")),
    "layers under any heading": text(table(before=f"what,{NAMES}\n", label="1{rank}.attn.0,{}")),
    "layers in the last column": text(table(before=f"{NAMES},what\n", label="{},0.{rank}.w")),
    "layers as headings": text(
        table(before="rank,0.weight,0.bias,1.w,1.b,2_bias,fc.bias\n", label="{rank},{}")
    ),
    "heading starts with PK": text(table(before="PK1,b,c,d,e,f\n")),
    "prefix": saved("a.npz", model, ":h/*"),
    "prefix in each rank's arrays": saved("a.npz", ranks_and_layers, ":h.*"),
    "prefix in a folder": per_rank(".safetensors", mixed_layers, ":h.*"),
    "prefix in a pattern": per_rank(".safetensors", mixed_layers, "step*:h.*"),
    "folder": per_rank(".npy", np.save),
    "pattern": per_rank(
        ".npy", lambda p, row: np.save(p, np.asfortranarray(row.reshape(2, 3))), "*.npy"
    ),
    "layers": per_rank(".safetensors", layers),
    "columns": per_rank(".txt", np.savetxt),
    "csv": text(table()),
    "savetxt": saved("a.txt", lambda path: np.savetxt(path, DATA, header="gradients")),
    "header": text(table(before=f"My gradients\n\n{NAMES}\n")),
    "spreadsheet": text(table(separator=";", point=",", end=";\r\n;;;\r\n"), "utf-8-sig"),
    "tabs": text(table(separator="\t", end="\n\n"), "utf-16"),
    "data frame": text(table(before=",0,1,2,3,4,5\n", label="{rank},{}")),
    "data frame without index": text(table(before="0,1,2,3,4,5\n")),
    "rank column": text(table(before=f"rank,{NAMES}\n", label="{rank},{}")),
    "index and rank": text(table(before=",rank_id,0,1,2,3,4,5\n", label="{rank},{rank},{}")),
    "rank last": text(table(before=f"{NAMES},rank\n", label="{},{rank}")),
    "ranks out of order": text(
        f"rank,{NAMES}\n" + "".join(sorted(table(label="{rank},{}").splitlines(keepends=True)))
    ),
    "units": text(table(before=f"node,{NAMES}\n-,V,V,V,V,V,V\n", label="{rank},{}")),
    "row names": text(table(before=f"{NAMES}\n", label='"{rank}",{}')),
    "savetxt by rank": saved(
        "a.txt", lambda p: np.savetxt(p, DATA.T, header=" ".join(f"rank{r}" for r in range(11)))
    ),
    "remarks": text(table(before=f"{NAMES},note\n", label="{},checked")),
    "an unnamed column": text(table(before="a,b,,d,e,f\n")),
    "a Markdown fence": text(f"```csv\n{table()}\n```\n"),
    "labels": text(table(label="node {rank},{}")),
    "a column for each rank": text(table(DATA.T, before=f"{RANKS}\n")),
    "names that start as numbers": text(
        table(DATA.T, before=f"name,{RANKS}\n", label="{rank}.weight,{}")
    ),
    "such names under any heading": text(
        table(DATA.T, before=f"{RANKS},what\n", label="{},{rank}x1.bias")
    ),
    "such names beside a rank's row": text(table(before=f"name,{NAMES}\n", label="{rank}a,{}")),
    "numbered layers": text(table(DATA.T, before=f"layer,{RANKS}\n", label="{rank},{}")),
}


@pytest.mark.parametrize("form", SAME)
def test_same_values(form, tmp_path):
    found = open_input(SAME[form](tmp_path))
    assert (found.ranks, found.count, found.dtype) == (11, 6, "float32")
    np.testing.assert_array_equal(found.read(slice(2, 5), slice(3, 5)), DATA[2:5, 3:5])
    raw = io.BytesIO()
    found.write_to(raw)
    assert raw.getvalue() == DATA.tobytes()


CHECKPOINT = zipped("archive/data.pkl", "archive/data/0")
REFUSED = {
    "choose one as a.npz:g": saved("a.npz", lambda path: np.savez(path, g=DATA, x=DATA)),
    'no array "y"; it has g': saved("a.npz", lambda path: np.savez(path, g=DATA), ":y"),
    "step7_rank3.npy stands where rank 2 should": per_rank(".npy", np.save, ranks=(0, 1, 3)),
    "every rank needs the same": per_rank(".npy", lambda path, row: np.save(path, row[row > 0])),
    "need the ranks as their first axis": saved("a.npz", model, ":*"),
    "mixes float16 and float32; add :NAME or :PREFIX*": saved("a.npz", ranks_and_layers),
    '"head" holds F8_E4M3': per_rank(".safetensors", mixed_layers, ":head"),
    "names no data file": per_rank(".npy", np.save, "*.npz"),
    "it holds float8": saved("a.npy", lambda path: np.save(path, E4M3)),
    'as with values.astype("float32")': saved("a.npy", lambda path: np.save(path, E5M2)),
    'array "g": it holds float8': saved("a.npz", lambda path: np.savez(path, g=E5M2)),
    "it holds datetime64[s]; convert": saved("a.npy", lambda p: np.save(p, DATA.astype("M8[s]"))),
    "its .pt files cannot be read: step7_rank0.pt: this is a PyTorch pickle": per_rank(
        ".pt", CHECKPOINT
    ),
    "rank0.bin: this is a PyTorch pickle": beside(per_rank(".bin", CHECKPOINT), "c.json", b"{}"),
    "safetensors.torch.save_file": beside(per_rank(".ckpt", CHECKPOINT), "log.txt", b"done"),
    "rank0.bin: this is raw binary": per_rank(".bin", lambda path, row: row.tofile(path)),
    "add /*.dat to the path": per_rank(".dat", np.savetxt),
    "only step7_rank0, ": per_rank("", lambda path, row: Path(path).mkdir()),
    "this is a pickle": raw("a.data", pickle.dumps(DATA)),
    "this is compressed": raw("a.csv.gz", gzip.compress(table().encode())),
    "zip archive of a.csv; unpack it": saved("a.zip", zipped("a.csv")),
    "save the sheet as CSV": saved("a.xlsx", zipped("[Content_Types].xml", "xl/workbook.xml")),
    "HDF5": raw("weights", b"\x89HDF\r\n\x1a\n\0\0"),
    "git lfs pull": raw("a.safetensors", b"version https://git-lfs.github.com/spec/v1\n"),
    "this is JSON": raw("a.json", json.dumps(DATA.tolist()).encode()),
    "neither text nor a known binary format": raw("a.out", bytes(64)),
    '"0.weight" is not a plain number': text("0.weight,.5\n0.25,.2\n"),
    'head the column "name" if it holds labels': text("what,a,b\n0.q,.5,.1\n0.o,.2,.3\n"),
    "line 3 has 1 values, but line 1 has 2": text("1,2\n\n3\n"),
    "line 2, value 2: it is empty": text("1,2,3\n4,,6\n"),
    'line 1, value 2: "n/a" is not a plain number': text("1,n/a\n3,4\n"),
    '"1.234,5" is not a plain number': text("1.234,5;2\n"),
    'the comma in "1,234" is ambiguous': text("1,234;2\n"),
    "line 2: float32 cannot hold": text("1,2\n1e60,3\n"),
    "one with a decimal comma": text("1,5\n-2,25\n"),
    "line 3: rank 0 is there twice": text("rank,element,value\n0,0,.5\n0,1,.2\n1,0,.1\n1,1,.3\n"),
    "line 3: rank 1 is missing": text("rank,a,b\n0,.5,.2\n2,.1,.3\n"),
    'column "rank2": rank 1 is missing': text("rank0,rank2\n.5,.2\n"),
    'line 2, column "rank2": it is empty': text("rank0,rank1,rank2\n.5,.2,\n.1,.3,\n"),
    'column "rnak2" holds numbers': text("rank0,rank1,rnak2\n.5,.2,.1\n"),
    'line 2, column "a": "1 kg" is not': text("a,b\n1 kg,.5\n2 kg,.2\n"),
    'line 4: "Total" is not a rank': text("rank,a,b\n0,.5,.2\n1,.1,.3\nTotal,.6,.5\n"),
    'line 2, column "a": "NA" is not': text("a,b\nNA,NA\n.1,.2\n"),
    'line 2, value 1: "#N/A" is not': text(".5,.2\n#N/A,.2\n.1,.3\n"),
    "the first column counts the rows": text("0,.5,.2\n1,.1,.3\n2,.4,.6\n"),
    "write one row of values": text("rank\n0\n1\n"),
    'column "b": it is empty': text("rank,a,b\n0,.5,\n1,.1,\n"),
    "line 1 may number the columns": text("1,2,3\n.5,.1,.2\n"),
    "holds no numbers": text(f"{NAMES}\n"),
}


@pytest.mark.parametrize("cause", REFUSED)
def test_refusal_names_the_cause(cause, tmp_path):
    with pytest.raises(InputError) as raised:
        open_input(REFUSED[cause](tmp_path))
    assert cause in str(raised.value)


@pytest.mark.parametrize("typo", ["1.o5", "1.O", "0.5x", "1.e", "1.d-3", "2.f", "1.2.3", "3.q5"])
def test_a_column_of_mistyped_numbers_is_not_taken_for_labels(typo, tmp_path):
    with pytest.raises(InputError, match="is not a plain number"):
        open_input(text(f"{typo},.5\n{typo},.2\n")(tmp_path))


def test_a_file_left_out_of_a_folder_is_named(tmp_path):
    found = open_input(beside(SAME["folder"], "step7_rank11.pt", b"")(tmp_path))
    assert (found.ranks, found.note) == (11, "Left out for their format: step7_rank11.pt.")


def test_types(tmp_path):
    half = DATA.astype(ml_dtypes.bfloat16)
    safetensors.numpy.save_file({"g": half}, tmp_path / "half")
    assert open_input(tmp_path / "half").read(ALL, ALL).tobytes() == half.tobytes()
    wide = text(f"{2**63 - 1},-1\n")(tmp_path)
    assert open_input(wide, "int64").read(ALL, ALL).tolist() == [[2**63 - 1, -1]]
    with pytest.raises(InputError, match="int32 cannot hold"):
        open_input(wide, "int32")


def test_every_command_takes_every_form(hear):
    def figures(form):
        path = SAME[form](hear.folder)
        call = {"allreduce.input": str(path), "allreduce.scheme": "hfp", "network.hosts": 11}
        (run,) = hearsim.simulate(hearsim.load_scenario({}, call))["runs"]
        assert any("read as float32" in note for note in run["notes"]) == (form == "spreadsheet")
        studies = (("precision", "--input", path), ("security", "audit", path))
        outputs = [json.loads(hear(*words, "--json").stdout) for words in studies]
        for row in outputs[0]["rows"]:
            assert len(row.pop("tensors")) == 2 * (form == "layers" and not row["refused"])
        for output in outputs:
            del output["notes"]
        return run["check"], json.dumps(outputs).replace(str(path), "").replace(path.name, "")

    clean = figures("npy")
    assert clean[0]["elements"] == 6
    assert figures("spreadsheet") == clean
    assert figures("layers") == clean


FUZZ = settings(
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=60,
    suppress_health_check=[HealthCheck.function_scoped_fixture],
)
EDITS = st.lists(
    st.tuples(st.integers(0, 700), st.integers(0, 9), st.binary(max_size=3)), min_size=1, max_size=4
)


def damage(path, clean, edits):
    content = bytearray(clean)
    for place, removed, added in edits:
        content[place % len(clean) : place % len(clean) + removed % 4] = added
    path.write_bytes(content)


@pytest.mark.parametrize(
    "form", ["npy", "npz", "npz by rank", "safetensors", "spreadsheet", "data frame"]
)
def test_damaged_data_is_read_whole_or_refused(form, tmp_path):
    path = SAME[form](tmp_path)
    clean = path.read_bytes()

    @FUZZ
    @given(EDITS)
    def check(edits):
        damage(path, clean, edits)
        with contextlib.suppress(InputError):
            found = open_input(path)
            assert found.read(ALL, ALL).shape == (found.ranks, found.count)

    check()


@pytest.mark.parametrize("name", ["quickstart", "switch-memory", "dlrm"])
def test_damaged_scenario_is_loaded_or_refused(name, tmp_path):
    clean = bundled_scenarios()[name].read_bytes()

    @FUZZ
    @given(EDITS)
    def check(edits):
        damage(tmp_path / "s.toml", clean, [(place * 3, *rest) for place, *rest in edits])
        try:
            assert hearsim.Simulation(hearsim.load_scenario(tmp_path / "s.toml")).experiment.runs
        except InputError as error:
            assert "s.toml" in str(error)  # noqa: PT017

    check()
