nodes:
  channel: {run: ./channel, choices: [stable, beta]}
  stable: {needs: {node: channel, when: stable}}
  beta: {needs: {node: channel, when: beta}}
  announce: {needs: [stable, beta]}
