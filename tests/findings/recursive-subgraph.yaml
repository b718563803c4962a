subgraphs:
  outer: {nodes: {part: {use: inner}}}
  inner: {nodes: {again: {use: outer}}}
nodes:
  top: {use: outer}
