# `sum` and `histogram` run side by side: two workers take 26 modelled seconds, and one takes 34.
#   edgewise simulate --execute --workers 2 --param threshold=3
params:
  array:
    description: The numbers to analyse
    type: list
    items: integer
    min: -1000
    max: 1000
    max_items: 24
    default: [-3, 0, 2, 3, 4, 5, -1]
  threshold:
    description: The least value that is kept
    type: integer
    default: 0
  corrupt:
    description: Spoil the report's total, to see `verify` fail
    type: boolean
    default: false

nodes:
  load:
    description: Take the array
    call: steps:load
    with: {array: "${{ params.array }}"}
    estimate: 2s

  filter:
    description: Keep the values at or above the threshold
    call: steps:keep
    with: {values: "${{ nodes.load.value }}", threshold: "${{ params.threshold }}"}
    needs: [load]
    estimate: 4s

  sum:
    description: Count and total
    call: steps:total
    with: {values: "${{ nodes.filter.value }}"}
    needs: [filter]
    estimate: 8s

  histogram:
    description: One bin for each value
    call: steps:histogram
    with: {values: "${{ nodes.filter.value }}"}
    needs: [filter]
    estimate: 12s

  report:
    description: Join the sums and the bins
    call: steps:report
    with: {sums: "${{ nodes.sum.value }}", bins: "${{ nodes.histogram.value }}", corrupt: "${{ params.corrupt }}"}
    needs: [sum, histogram]
    estimate: 3s

  verify:
    description: Recompute the count and the total from the bins
    call: steps:verify
    with: {report: "${{ nodes.report.value }}"}
    needs: [report]
    estimate: 5s
