"""C programs of the first release, against today's header and library."""

import re
import subprocess
from pathlib import Path

import pytest

from first_release import FOLDER

ROOT = Path(__file__).resolve().parents[2]
LIBRARY_FOLDER = ROOT / "build/native/host-lib/api"
RELEASED, TODAY = FOLDER / "c", ROOT / "host-lib/api/include"
DECLARATIONS = re.sub(r"//.*", "", (RELEASED / "hear/hear.h").read_text())
PROTOTYPES = re.findall(r"^\w[\w *]* hear_\w+\([^;]*;", DECLARATIONS, re.MULTILINE)


def build(source, include, folder):
    (folder / "program.c").write_text(source)
    # The first release's programs ask the loader for this name.
    link = [f"-L{LIBRARY_FOLDER}", f"-Wl,-rpath,{LIBRARY_FOLDER}", "-l:libhearsim.so.0"]
    compiler = ["cc", "-std=c99", "-Wall", "-Werror", f"-I{include}"]
    subprocess.run([*compiler, "program.c", "-o", "program", *link], cwd=folder, check=True)
    return folder / "program"


def main_of(statements):
    return f"#include <hear/hear.h>\n#include <stdio.h>\nint main(void) {{\n{statements}\n}}\n"


def output_of(*command):
    return subprocess.check_output(command, text=True, timeout=60).splitlines()


@pytest.mark.parametrize("include", [RELEASED, TODAY], ids=["released header", "today's header"])
def test_the_example_sums(include, tmp_path):
    program = build((RELEASED / "allreduce.c").read_text(), include, tmp_path)
    sums = [f"rank {rank}: 1.5 ... 397.5" for rank in range(4)]
    assert output_of(program) == ["scheme aligned, the network learns nothing", *sums]
    for scheme in ("exact", "sealed", "hfp"):
        assert output_of(program, scheme)[1:] == sums


def test_constants_and_struct_layouts_are_unchanged(tmp_path):
    expressions = re.findall(r"HEAR_\w+", " ".join(re.findall(r"enum {[^}]*}", DECLARATIONS)))
    for name, body in re.findall(r"struct (\w+) {([^}]*)}", DECLARATIONS):
        if name != "hear_options":  # which carries its own size, so that it can grow
            expressions.append(f"sizeof({name})")
        for field in re.findall(r"(\w+);", body):
            expressions += [f"offsetof({name}, {field})", f"sizeof((({name}*)0)->{field})"]
    assert {"HEAR_TAG_BYTES", "offsetof(hear_options, exponent_block)"} < set(expressions)
    source = main_of("\n".join(f'printf("{e} %ld\\n", (long){e});' for e in expressions))
    assert output_of(build(source, TODAY, tmp_path)) == output_of(build(source, RELEASED, tmp_path))


def test_every_function_links_and_keeps_its_prototype(tmp_path):
    names = [re.search(r"(\w+)\(", prototype)[1] for prototype in PROTOTYPES]
    assert set(names) == set(re.findall(r"(hear_\w+)\(", DECLARATIONS))
    # C refuses a second declaration whose type differs from the first.
    uses = [f"void (*volatile use_{n})(void) = (void (*)(void)){n}; (void)use_{n};" for n in names]
    assert output_of(build(main_of("\n".join([*PROTOTYPES, *uses])), TODAY, tmp_path)) == []


def test_nothing_is_read_beyond_the_released_options(tmp_path):
    source = main_of(r"""
        struct { hear_options options; size_t after[4]; } given = {HEAR_OPTIONS_INIT, {3, 3, 3, 3}};
        given.options.scheme = "aligned";
        given.options.exponent_block = 8;
        hear_plan* plan;
        hear_round_info round;
        if (hear_plan_create(HEAR_FLOAT32, HEAR_SUM, 4, 64, &given.options, &plan)) return 1;
        if (hear_plan_round(plan, 1, 64, &round)) return 1;
        printf("%zu %zu\n", round.granule, round.bytes);
    """)
    assert output_of(build(source, RELEASED, tmp_path)) == ["8 256"]
