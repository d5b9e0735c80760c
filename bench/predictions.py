"""Holds the cycles that the compiler predicts against those that the simulator counts."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from measure import Failure, on_all_cores, simulated
from programs import Program
from tables import Row, markdown

WORST_SHOWN = 10


@dataclass
class Prediction:
    predicted: int
    simulated: int

    @property
    def error(self) -> float:
        return self.predicted / self.simulated - 1


@dataclass
class Predictions:
    whole: Prediction
    regions: Sequence[Prediction]


def read_regions(text: str) -> list[Prediction]:
    """Leaves out line 0, the start of the launch."""
    table = re.search(r"(?m)^.* predicted .*\n(.+\n)*", text)
    if not table:
        raise Failure("the profile has no column 'predicted'")
    header, *lines = map(str.split, table[0].splitlines())
    rows = [dict(zip(header, line, strict=False)) for line in lines if line[0].isdigit() and line[0] != "0"]
    return [Prediction(0 if row["predicted"] == "-" else int(row["predicted"]), int(row["cycles"])) for row in rows]


def read_profile(text: str) -> list[Prediction]:
    """Leaves out regions that others hide wholly, whose error has no scale."""
    return [region for region in read_regions(text) if region.simulated]


def predict(program: Program) -> Predictions:
    with simulated(program) as saved:
        report = saved.report()
        if "predicted_cycles" not in report:
            raise Failure("the report has no predicted_cycles")
        # Profiling slows a launch, so it has a run of its own.
        regions = read_profile(saved.simulate("--profile").output)
    return Predictions(Prediction(report["predicted_cycles"], report["cycles"]), regions)


def take(programs: Mapping[str, Program]) -> dict[str, Predictions]:
    return on_all_cores(predict, programs)


def summary(subject: str, predictions: Sequence[Prediction]) -> Row:
    errors = np.array([each.error for each in predictions])
    return {
        "Predictions of": subject,
        "Count": len(errors),
        "Median error": f"{np.median(abs(errors)):.1%}",
        "90th percentile": f"{np.percentile(abs(errors), 90):.1%}",
        "Median with sign": f"{np.median(errors):+.1%}",
    }


def describe(results: Mapping[str, Predictions]) -> str:
    if not results:
        return ""
    wholes = {name: result.whole for name, result in results.items()}
    subjects = {"programs": [*wholes.values()], "regions": [each for one in results.values() for each in one.regions]}
    worst = [
        {"Worst programs": name, "Predicted": each.predicted, "Cycles": each.simulated, "Error": f"{each.error:+.1%}"}
        for name, each in sorted(wholes.items(), key=lambda item: -abs(item[1].error))[:WORST_SHOWN]
    ]
    return markdown([summary(subject, each) for subject, each in subjects.items() if each]) + "\n" + markdown(worst)
