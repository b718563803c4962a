"""The same analysis as a `Flow`: a parameter named after a node gets that node's value."""

import steps

import edgewise as ew

flow = ew.Flow(
    params={
        "array": {"items": "integer", "min": -1000, "max": 1000, "max_items": 24, "default": [-3, 0, 2, 3, 4, 5, -1]},
        "threshold": {"type": "integer", "default": 0},
        "corrupt": {"default": False},
    }
)
flow.node(steps.load, estimate=2)
flow.node(steps.verify, estimate=5)


@flow.node("filter", estimate=4)
def keep(load, threshold):
    return steps.keep(load, threshold)


@flow.node("sum", estimate=8)
def total(filter):
    return steps.total(filter)


@flow.node(estimate=12)
def histogram(filter):
    return steps.histogram(filter)


@flow.node(estimate=3)
def report(sum, histogram, corrupt):
    return steps.report(sum, histogram, corrupt)


if __name__ == "__main__":
    plan = flow.plan(ew.Profile(workers=2))
    print(f"modelled: {plan.simulate().makespan:g} s")
    print(f"verified: {plan.run()['verify'].value}")
