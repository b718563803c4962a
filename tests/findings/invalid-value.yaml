nodes:
  a: make
  b: {run: make, timeout: 5 minutes, retry: 3, cost: -1}
  c: {call: tools.build, trigger: always, cache: yes}
  d: {run: make, call: "tools:build", env: [A=1]}
  e: {run: "", resources: {memory: 4 gigs}, needs: {node: a, intent: gate}}
  f: {inputs: ['src\main.c'], reports: ["!dist"], cache: true, effect: true}
