# What all regions share. Add --set site.name=europe --set control.enabled=true in one, and site.name alone in the others.
config:
  name: shop
  control: europe
  network: network.yaml
  shards: 4
  sites:
    europe: {brokers: ["kafka.europe.example:9092"]}
    america: {brokers: ["kafka.america.example:9092"]}
files:
  network.yaml: |
    sites:
      europe: {links: {america: 40}}
      america: {}
