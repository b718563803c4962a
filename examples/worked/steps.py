"""The steps of a small analysis. The graph files beside this module wire them together."""

from collections import Counter


def load(array):
    return list(array)


def keep(values, threshold):
    return [value for value in values if value >= threshold]


def total(values):
    return {"count": len(values), "total": sum(values)}


def histogram(values):
    return [{"value": value, "count": count} for value, count in sorted(Counter(values).items())]


def report(sums, bins, corrupt):
    return {"count": sums["count"], "total": sums["total"] + (1 if corrupt else 0), "bins": bins}


def verify(report):
    """Recomputes the count and the total from the bins, which took another way here."""
    count = sum(entry["count"] for entry in report["bins"])
    weighted = sum(entry["value"] * entry["count"] for entry in report["bins"])
    if (count, weighted) != (report["count"], report["total"]):
        raise ValueError(
            f"the bins hold {count} values that sum to {weighted}, "
            f"but the report says {report['count']} and {report['total']}"
        )
    return report
