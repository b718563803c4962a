nodes:
  channel: {run: ./channel, choices: [stable, beta]}
  notes: {needs: {node: channel, when: stabel}}
  mail: {needs: {node: notes, when: long}}
