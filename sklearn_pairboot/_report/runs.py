"""What a report says of models that were given as several runs or imputations."""

from collections.abc import Iterator, Mapping

from .._result.records import Design
from .._result.result import ComparisonResult
from .wording import listing, quoted


def _range(counts: Mapping[str, int]) -> str:
    return " to ".join(dict.fromkeys(f"{pick(counts.values()):,}" for pick in (min, max)))


def findings(result: ComparisonResult) -> Iterator[str]:
    """A sentence for the conclusion, which is short whatever the models' names."""
    design = result.design
    kinds = {"training runs": design.n_runs, "imputations": design.n_imputations}
    if said := [f"{_range(counts)} {noun}" for noun, counts in kinds.items() if counts]:
        n_fixed = len(result.models) - len(design.n_runs or ()) - len(design.n_imputations or ())
        fixed = f", except for {n_fixed} fixed model{'s' * (n_fixed > 1)}" * bool(n_fixed)
        yield f"Scores are means over {' or '.join(said)}{fixed}."


def question(design: Design) -> str | None:
    if design.n_runs:
        return (
            "How do these models score on new data drawn like these, on average over training "
            "runs where several were given?"
        )
    if design.n_imputations:
        return "How do these models score on new data drawn like these, with no value missing?"
    return None


def method(design: Design) -> Iterator[tuple[str, str]]:
    ways = [
        ("Training runs", design.n_runs, "as independent between models"),
        ("Imputations", design.n_imputations, "by Rubin's rules, paired between models"),
    ]
    for label, counts, how in ways:
        if counts:
            each = listing([f"{n:,} of {quoted(name)}" for name, n in counts.items()], len(counts))
            yield label, f"{each}; scores are their means, and intervals allow for them {how}"


def limits(design: Design) -> list[str]:
    applies = {
        "Other training data, and runs that were left out or picked for their scores. If these "
        "rows helped to train or tune a model, the intervals claim too much.": design.n_runs,
        "A wrong imputation model. The imputations are taken as proper draws of the missing "
        "values, given all that is known of a row.": design.n_imputations,
    }
    return [limit for limit, is_so in applies.items() if is_so]
