name: shop
control: europe
network: network.yaml
sites:
  europe: {brokers: ["kafka-europe:9092"]}
  america: {brokers: ["kafka-america:9092"]}
  asia: {brokers: ["kafka-asia:9092"]}
