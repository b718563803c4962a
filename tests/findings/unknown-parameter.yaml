subgraphs:
  service:
    params: {replicas: {type: integer}}
    nodes: {}
nodes:
  api: {use: service, with: {replica: 2}}
