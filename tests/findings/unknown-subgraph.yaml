subgraphs:
  service: {nodes: {}}
nodes:
  api: {use: servcie}
