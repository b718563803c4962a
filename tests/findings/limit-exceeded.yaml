params:
  digits: {default: [0, 1, 2, 3, 4, 5, 6, 7, 8, 9]}
nodes:
  test:
    matrix: {a: &d "${{ params.digits }}", b: *d, c: *d, d: *d, e: *d, f: *d, g: *d, h: *d}
