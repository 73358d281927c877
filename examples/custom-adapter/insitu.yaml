name: counting
sites:
  home:
    brokers: ["127.0.0.1:9092"]
    producers:
      - {name: numbers, kind: counter, properties: {last: 10}}
    consumers:
      - {name: screen, kind: printer, properties: {prefix: found}}
