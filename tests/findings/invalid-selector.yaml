default: [biuld, smoke]
nodes:
  build: {run: make}
  deploy: {run: ./deploy, effect: true}
  smoke: {run: ./smoke, needs: deploy}
