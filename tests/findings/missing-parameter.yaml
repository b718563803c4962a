params:
  target: {type: string}
subgraphs:
  service:
    params: {name: {type: string}}
    nodes: {}
nodes:
  api: {use: service}
