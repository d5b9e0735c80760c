"""Measures programs on the simulator, and prints a Markdown table for each suite. docs/benchmarks.md explains them."""

import argparse
import re
import subprocess
import sys
from collections.abc import Mapping
from functools import cached_property
from pathlib import Path

import baseline
import cliffs
import drawn
import predictions
import prices
import programs
from measure import Failure, Measurement, measure, save_all
from programs import Program
from suites import SUITES
from tables import Row, markdown
from ttnn_peer import Peer, PeerMeasurement

ROOT = Path(__file__).resolve().parent.parent
BUILD = ROOT / "build"
DOCUMENT = ROOT / "docs/benchmarks.md"
DEFAULT_SUITES = ["speed", "published", "examples"]
ALL_SUITES = [*SUITES, "predictions", "prices", "cliffs", "gemm", "calibration", "baseline"]

# The vendor's tuned matmuls as size, format and fidelity, and the utilisation of the math thread that it reports.
GEMM_UTILISATION = {
    (1024, "bfloat16", "HiFi2"): 0.48,
    (2048, "bfloat16", "HiFi2"): 0.65,
    (2048, "bfloat16", "HiFi4"): 0.90,
    (2048, "bfloat8_b", "HiFi2"): 0.84,
}
GEMM_WORKERS = 64
TILE_PRODUCT_CYCLES = {"HiFi2": 32, "HiFi4": 64}


def our_row(program: Program, result: Measurement) -> Row:
    return {
        "Cycles": result.cycles,
        "Goal": program.goal,
        "Vendor": program.published,
        "Vendor / ours": program.published and f"{program.published / result.cycles:.2f}",
        "Limit": result.limit,
        "Set by": result.limited_by,
        "Reached": f"{result.limit / result.cycles:.0%}",
        "DRAM bytes": result.dram_bytes,
        "Compile s": f"{result.compiler.seconds:.2f}",
        "Compiler MB": round(result.compiler.megabytes),
        "Simulate s": f"{result.simulator.seconds:.2f}",
    }


def peer_row(peer: PeerMeasurement, ours: Measurement | None) -> Row:
    is_cold = peer.compiler_megabytes is not None
    return {
        "TTNN": peer.name,
        "Cycles": peer.cycles,
        "Times ours": ours and f"{peer.cycles / ours.cycles:.2f}",
        "Launches": peer.launches,
        "Reached": ours and f"{ours.limit / peer.cycles:.0%}",
        "DRAM bytes": peer.dram_bytes,
        "Compile s": f"{peer.compiling:.1f}" if is_cold else None,
        "Compiler MB": peer.compiler_megabytes and round(peer.compiler_megabytes),
        "Simulate s": f"{peer.simulating:.2f}",
    }


class Bench:
    def __init__(self, arguments: argparse.Namespace) -> None:
        self.arguments = arguments
        self.failed = False

    @cached_property
    def peer(self) -> Peer | None:
        prefix = self.arguments.ttnn
        return prefix and Peer(prefix, BUILD / "lib/libtilewright-sim.so", BUILD / "ttnn-home")

    def note(self, subject: str, failure: Failure) -> None:
        print(f"error: {subject}: {failure}", file=sys.stderr)
        self.failed = True

    def pairs(self) -> list[cliffs.Pair]:
        pairs = cliffs.draw(self.arguments.seed, self.arguments.count)
        return [pair for pair in pairs if self.arguments.only.search(pair.name)]

    def choose(self, suite: str) -> Mapping[str, Program]:
        if suite == "cliffs":
            return cliffs.programs_of(self.pairs())
        if suite in ("predictions", "prices"):
            every = drawn.draw(self.arguments.seed, self.arguments.count)
        else:
            every = SUITES.get(suite) or {Path(suite).stem: programs.from_file(Path(suite))}
        return {name: program for name, program in every.items() if self.arguments.only.search(name)}

    def save(self, suite: str) -> str:
        try:
            saved = save_all(self.choose(suite), self.arguments.save)
        except OSError as error:
            raise Failure(error) from error
        return "".join(f"{each.folder}\n" for each in saved.values())

    def run_programs(self, suite: str) -> str:
        chosen = self.choose(suite)
        results, rows = {}, []
        for name, program in chosen.items():
            try:
                results[name] = measure(program)
                rows.append({"Program": name} | our_row(program, results[name]))
            except Failure as failure:
                self.note(name, failure)
                rows.append({"Program": name, "Cycles": "failed"})
        if not rows:
            return ""
        if suite != "speed" or not self.peer:
            return markdown(rows)
        try:
            peers = map(self.peer.run_cold, chosen) if self.arguments.cold else self.peer.run(list(chosen)).values()
            return markdown(rows) + "\n" + markdown([peer_row(peer, results.get(peer.name)) for peer in peers])
        except Failure as failure:
            self.note(suite, failure)
            return markdown(rows)

    def run_gemm(self) -> str:
        if not self.peer:
            raise Failure("this suite needs TTNN; docs/benchmarks.md installs it")
        names = {"/".join(map(str, case)): case for case in GEMM_UTILISATION}
        rows = []
        for name, result in self.peer.run(list(filter(self.arguments.only.search, names))).items():
            size, element, fidelity = names[name]
            ideal = (size // 32) ** 3 * TILE_PRODUCT_CYCLES[fidelity] / GEMM_WORKERS
            modelled, published = result.math_core_cycles / GEMM_WORKERS, ideal / GEMM_UTILISATION[names[name]]
            rows.append(
                {
                    "Matmul": f"{size}, {element}, {fidelity}",
                    "Modelled": round(modelled),
                    "Published": round(published),
                    "Error": f"{modelled / published - 1:+.1%}",
                    "Whole launch": result.cycles,
                }
            )
        return markdown(rows) if rows else ""

    def run_baseline(self) -> str:
        cycles = baseline.take()
        changes = baseline.describe_changes(baseline.read(), cycles)
        if self.arguments.update_baseline:
            baseline.write(cycles)
        return changes or "No figure has moved.\n"

    def run(self, suite: str) -> str:
        """Empty if there is nothing to show."""
        try:
            if self.arguments.save:
                return self.save(suite)
            if suite == "predictions":
                return predictions.describe(predictions.take(self.choose(suite)))
            if suite == "prices":
                return prices.fit(self.choose(suite))
            if suite == "cliffs":
                return cliffs.describe(cliffs.take(self.pairs()))
            if suite == "gemm":
                return self.run_gemm()
            if suite == "baseline":
                return self.run_baseline()
            if suite == "calibration":
                result = subprocess.run([BUILD / "bin/calibration"], stdout=subprocess.PIPE, text=True)
                self.failed |= result.returncode != 0
                return result.stdout
        except Failure as failure:
            self.note(suite, failure)
            return ""
        return self.run_programs(suite)


def replace_table(document: str, suite: str, table: str) -> str:
    return re.sub(f"(?s)(?<=<!-- {re.escape(suite)} -->\n).*?(?=<!-- end -->)", lambda _: table, document, count=1)


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="./dev bench", description=__doc__)
    suites = f"{', '.join(ALL_SUITES)}, or an ONNX file (default: {' '.join(DEFAULT_SUITES)})"
    parser.add_argument("suites", nargs="*", default=DEFAULT_SUITES, metavar="SUITE", help=suites)
    parser.add_argument("--only", default="", metavar="REGEX", help="picks programs by name")
    parser.add_argument(
        "--seed", type=int, default=0, metavar="N", help="of predictions, prices and cliffs (default: 0)"
    )
    parser.add_argument("--count", type=int, default=100, metavar="N", help="their programs or pairs (default: 100)")
    parser.add_argument(
        "--save", type=Path, metavar="FOLDER", help="writes the models and inputs, and measures nothing"
    )
    installed = BUILD / "ttnn" if (BUILD / "ttnn").exists() else None
    parser.add_argument(
        "--ttnn", type=Path, default=installed, metavar="PREFIX", help="(default: build/ttnn, if there)"
    )
    parser.add_argument("--no-ttnn", dest="ttnn", action="store_const", const=None, help="leaves TTNN out")
    parser.add_argument("--cold", action="store_true", help="times TTNN's compiler, on an empty cache for each program")
    parser.add_argument("--update-docs", action="store_true", help="puts the tables in docs/benchmarks.md")
    parser.add_argument("--update-baseline", action="store_true", help="has the suite baseline rewrite its table")
    arguments = parser.parse_args()
    if arguments.update_baseline and "baseline" not in arguments.suites:
        parser.error("--update-baseline needs the suite baseline")
    if arguments.seed < 0 or arguments.count < 1:
        parser.error("--seed must be at least 0, and --count at least 1")
    if arguments.save and (arguments.update_docs or {"gemm", "calibration", "baseline"} & {*arguments.suites}):
        parser.error("--save goes neither with --update-docs nor with the suites gemm, calibration and baseline")
    for suite in arguments.suites:
        if suite not in ALL_SUITES and not Path(suite).is_file():
            parser.error(f"'{suite}' is neither a suite nor a file")
    if arguments.update_docs and arguments.only:
        parser.error("--update-docs needs whole suites, and --only picks parts of them")
    try:
        arguments.only = re.compile(arguments.only)
    except re.error as error:
        parser.error(f"--only: {error}")
    return arguments


def main() -> None:
    arguments = parse_arguments()
    bench, tables = Bench(arguments), {}
    for suite in arguments.suites:
        if table := bench.run(suite):
            tables[suite] = table
            print(f"## {suite}\n\n{table}", flush=True)
    if bench.failed:
        sys.exit(1)
    if not tables:
        sys.exit("error: no program matches --only")
    for suite, table in tables.items() if arguments.update_docs else ():
        DOCUMENT.write_text(replace_table(DOCUMENT.read_text(), suite, table))


if __name__ == "__main__":
    main()
