"""Why a plan's "met" cannot be trusted, in a few words, or nothing if it can.

The report, the pages, the exports and the controller all go by these.
"""

from turboroom.optimizer.domain.plan import Comparison, Plan


def about_all(plan: Plan) -> str:
    """For all that was judged on the planned traffic, which a missed holdout shows to be dated."""
    is_outgrown = plan.holdout and not plan.holdout.best.is_met
    return plan.doubt or ("the best plan misses on the later traffic" if is_outgrown else "")


def about_best(plan: Plan) -> str:
    if doubt := about_all(plan):
        return doubt
    if (runs := plan.replication) and not runs.holds_in_fresh_runs:
        return f"the best plan holds in {runs.fresh_met_count} of {runs.run_count} further runs"
    rounded = (each.verdict for each in plan.comparisons if each.name == "whole_nodes")
    if plan.question.is_rounded_by_export and not all(each.is_met for each in rounded):
        return "the export is rounded up to whole nodes, which miss"
    return ""


def about_row(plan: Plan, row: Comparison) -> str:
    """Rounding the best plan up does not settle its doubt."""
    is_best = row.name == "whole_nodes" or row.verdict.outcome.buffers == plan.best.outcome.buffers
    return about_best(plan) if is_best else about_all(plan)
