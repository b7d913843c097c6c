"""The result in at most 120 words, none of which claims more than the tables do."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import accumulate, product

from .._notice import WHOLE_COHORT
from .._result.reasons import in_words
from .._result.table import Row, grouped
from .blocks import printable
from .voice import OFF_TARGET, Voice
from .wording import capitalised, counted, listing, quoted

_MOST_WORDS = 120
_WORD_LENGTH = 7  # so that a long name without spaces takes its share too
_DRAFTS = [*product((False, True), (40, 14, 7, 3)), (False, 0), (True, 0)]
_ADJUSTMENT = "adjustment for multiple comparisons"
_CLAUSES = {
    "beats margin": "{subject}better{than} by more than the margin on {metrics}",
    "better": "{subject}better{than} on {metrics}",
    "loss exceeds margin": "{subject}worse{than} by more than the margin on {metrics}",
    "worse": "{subject}worse{than} on {metrics}",
    "better*": "{subject}better{than} on {metrics} only before " + _ADJUSTMENT,
    "worse*": "{subject}worse{than} on {metrics} only before " + _ADJUSTMENT,
    "unresolved": "the difference{between} is unresolved on {metrics}",
    "none": "there is no verdict{on} for {metrics}{why}",
    "loss may exceed margin": "a loss beyond the margin is not ruled out on {metrics}",
    "equivalent": "equivalence within the margin is shown on {metrics}",
    "non-inferior": "non-inferiority is shown on {metrics}",
}
_STANDINGS = {
    "mixed": "wins and losses",
    "better": "wins and no clear loss",
    "worse": "losses and no clear win",
    "unresolved": "no clear difference",
    "none": "no verdict",
}
TOLD_ELSEWHERE = ("not_significant_after_adjustment", "worse_in_segment", "different_metrics")


def _length(text: str) -> float:
    return max(len(text.split()), len(printable(text)) / _WORD_LENGTH)


def conclusion(say: Voice) -> tuple[list[str], list[str]]:
    """The findings and the worries, in the fullest draft that fits. The last always does."""
    for is_tally, room in _DRAFTS:
        draft = _Draft(say, room)
        findings, worries = list(map(capitalised, draft.findings(is_tally))), draft.worries()
        if (spare := _MOST_WORDS - 1 - _length(" ".join(findings + worries))) >= 0:
            break
    asides = " ".join(draft.asides())
    return findings + [asides] * (0 < _length(asides) < spare - 1), worries


class _Draft:
    """Sentences in which a list of names takes at most `room` words, and the rest are counted."""

    def __init__(self, say: Voice, room: int) -> None:
        self.say, self.room, self.result = say, room, say.result
        rows = [r for r in say.result.tables.results.overall if say.metric(r).can_be_won]
        self.rows = [row for row in rows if row["challenger"] not in say.result.unchanged]

    def named(self, names: list[str], noun: str = "", least: int = 0) -> str:
        n_fitting = sum(n <= max(self.room, least) for n in accumulate(map(_length, names)))
        return listing(names, n_fitting) if n_fitting else noun and counted(len(names), noun)

    def models(self, *names: str) -> str:
        if shown := self.named([quoted(name) for name in names], least=2 * (len(names) == 1)):
            return shown
        roles: dict[tuple[str, ...], str] = {(self.result.baseline,): "the baseline"}
        roles |= {tuple(self.result.challengers): "the challenger" + "s" * (len(names) > 1)}
        return roles.get(names, counted(len(names), "model"))

    def metrics(self, rows: list[Row]) -> str:
        keys, names = list(grouped(rows, "metric")), []
        for key in keys:
            run = self.result.run_of(key)
            is_whole = run != key and set(self.result.horizons[run]) <= set(keys)
            names.append(self.say.names[run if is_whole else key] + " at every horizon" * is_whole)
        return self.named(list(dict.fromkeys(names))) or counted(len(keys), "metric")

    def findings(self, is_tally: bool) -> Iterator[str]:
        result, say = self.result, self.say
        if result.design.is_refitted:
            yield "This is about training procedures, not fitted models."
        if not result.challengers:
            rows, interval = result.tables.scores.overall, result.settings.interval_name()
            scores = [
                f"{say.score(r)} on {say.names[r['metric']]} ({interval}: {say.interval(r)})"
                for r in rows
            ]
            who = self.named([quoted(result.baseline)]) or "the model"
            yield f"{who} scores {self.named(scores) or 'as shown below'}."
        yield from self.tally() if is_tally and self.rows else self.each_challenger()
        if names := result.unchanged:
            yield f"{self.models(*names)} {'are' if names[1:] else 'is'} unchanged."
        rows = result.tables.results.overall
        if neutral := [row for row in rows if say.ideal(row["metric"]) == "no winner"]:
            yield f"No winner can be named on {self.metrics(neutral)}."
        yield from self.calibration()

    def each_challenger(self) -> Iterator[str]:
        """A sentence for each set of challengers of which the same can be said."""
        alike, say = defaultdict(list), self.say
        for name, rows in grouped(self.rows, "challenger").items():
            alike[tuple(map(say.verdict, rows))].append((name, rows))
        for members in alike.values():
            by_clause, old = defaultdict(list), self.models(self.result.baseline)
            for row in members[0][1]:
                clauses = {verdict := say.starred(row), say.margin_claim(row)}
                if beyond := clauses & {"beats margin", "loss exceeds margin"}:
                    clauses = {verdict} if verdict.endswith("*") else set(beyond)
                for clause in clauses:
                    by_clause[clause].append(row)
            new = listing([quoted(name) for name, _ in members], len(members))
            new = self.models(members[0][0]) if len(self.result.models) == 2 else new
            why = self.named(list(dict.fromkeys(map(say.why, by_clause.get("none", [])))))
            words = {"subject": f"{new} {'are' if members[1:] else 'is'} ", "than": f" than {old}"}
            words |= {"between": f" of {new} from {old}", "on": f" on {new}"}
            said = []
            for key in filter(by_clause.get, _CLAUSES):
                metrics = self.metrics(by_clause[key])
                said.append(_CLAUSES[key].format(metrics=metrics, why=why and f" ({why})", **words))
                words = dict.fromkeys(words, "")
            yield "; ".join(said) + "."

    def tally(self) -> Iterator[str]:
        by_name, standings = grouped(self.rows, "challenger"), defaultdict(list)
        verdicts = {name: list(map(self.say.starred, rows)) for name, rows in by_name.items()}
        gains = {name: rows[0]["improvement"] or 0 for name, rows in by_name.items()}
        for name in sorted(by_name, key=lambda k: (-verdicts[k].count("better"), -gains[k])):
            found = {"unresolved" if "*" in verdict else verdict for verdict in verdicts[name]}
            found |= {"mixed"} if {"better", "worse"} <= found else set()
            standings[next(filter(found.__contains__, _STANDINGS))].append(quoted(name))
        parts, is_single = [], len(self.rows) == len(by_name)
        for standing, names in standings.items():
            said = f"{'have' if names[1:] else 'has'} {_STANDINGS[standing]}"
            if is_single and standing != "none":
                said = f"{'are' if names[1:] else 'is'} {standing}"
            who = self.named(names, least=3) if standing == "better" else ""
            parts.append(f"{len(names)} {said}{who and f' ({who})'}")
        yield (
            f"Of {counted(len(by_name), 'challenger')} to {self.models(self.result.baseline)} "
            f"on {self.metrics(self.rows)}, after {_ADJUSTMENT}, {'; '.join(parts)}."
        )
        if tested := [row for row in self.rows if self.say.metric(row).margin is not None]:
            failing = {row["challenger"] for row in tested if not row["non_inferior"]}
            yield f"Non-inferior at every margin: {len(by_name) - len(failing)} of them."

    def off_target(self, levels: list[Row]) -> dict[str, list[Row]]:
        meanings = defaultdict(list)
        for row in (row for row in levels if row["status"] in OFF_TARGET):
            meaning = self.say.miscalibration(row) or f"the level of {self.metrics([row])} is off"
            meanings[meaning if self.room > 3 else "calibration is off"].append(row)
        return meanings

    def calibration(self) -> Iterator[str]:
        levels = self.result.tables.calibration.overall
        found = self.off_target(levels)
        if unjudged := grouped(levels, "status").get("none"):
            found["calibration has no verdict"] = unjudged
        parts = [f"{said} for {self.models(*grouped(own, 'model'))}" for said, own in found.items()]
        yield from [("; ".join(parts) or "no overall miscalibration is shown") + "."] * bool(levels)

    def worries(self) -> list[str]:
        """At most two: what the segments show, and what the diagnostics doubt."""
        result, say, found = self.result, self.say, []
        known = {(r["challenger"], r["metric"], say.starred(r)) for r in self.rows}
        known |= {(r["model"], r["metric"], r["status"]) for r in result.tables.calibration.overall}
        rows = result.tables.results.in_segments
        rows = [row for row in rows if (row["challenger"], row["metric"], "worse") not in known]
        losses = [row for row in rows if row["verdict"] == "worse"]
        firm = [row for row in losses if say.starred(row) == "worse"]
        if by_name := grouped(firm or losses, "challenger"):
            name, own = max(by_name.items(), key=lambda item: len(item[1]))
            where = self.named(list(grouped(own, "segment")), "segment")
            rest = ", before adjustment only" * (not firm)
            rest += f" ({len(by_name)} models lose somewhere)" * (
                len(by_name) > 1 and self.room > 3
            )
            found.append(f"{self.models(name)} is worse in {where} on {self.metrics(own)}{rest}.")
        rows = result.tables.calibration.in_segments
        rows = [row for row in rows if (row["model"], row["metric"], row["status"]) not in known]
        rows.sort(key=lambda row: row["model"] == result.baseline)
        for said, off in list(self.off_target(rows).items())[:1]:
            name, own = next(iter(grouped(off, "model").items()))
            where = self.named(list(grouped(own, "segment")), "segment")
            found.append(f"{said} for {self.models(name)} in {where}, judged alone.")
        told = TOLD_ELSEWHERE + ("zero_spread",) * bool(result.unchanged)
        doubts = [notice for notice in result.notices if notice.code not in told]
        overall = [notice for notice in doubts if notice.segment == WHOLE_COHORT]
        if kinds := list(dict.fromkeys(in_words(notice.code) for notice in overall or doubts)):
            what = self.named(kinds, "problem")
            found[1:] = [f"The diagnostics warn of {what}{' in segments' * (not overall)}."]
        return list(map(capitalised, found))

    def asides(self) -> Iterator[str]:
        if any(r["verdict"] == "unresolved" and not r.get("equivalent") for r in self.rows):
            yield "Unresolved does not mean equal."
        if len({row["challenger"] for row in self.rows if row["verdict"] == "better"}) > 1:
            yield "The challengers were not tested against each other."
