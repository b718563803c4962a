params:
  browser: {choices: [chromium, firefox], default: firefx}
subgraphs:
  service:
    params: {replicas: {type: integer, max: 8}}
    nodes: {}
nodes:
  api: {use: service, with: {replicas: 9}}
  web: {use: service, with: {replicas: two}}
