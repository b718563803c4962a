nodes:
  a: &a {run: x, retry: {attempts: 2, delay: 1s}, resources: {m: 1GiB}}
  b: {<<: *a, needs: [a], env: {A: 3.10}, meta: [{}], cwd: d}
