# Install one release in each region. All share config and files; site and control differ.

image:
  # No image is published: build deploy/Dockerfile, and push it to a registry of yours.
  repository: insitu
  tag: latest
  pullPolicy: IfNotPresent
  pullSecrets: []

# The content of insitu.yaml. See docs/configuration.md.
config: {}
# Other files that it names, such as the network, by file name.
files: {}

site:
  # This region's name among config.sites. A split site takes a release for each part, such as europe and europe.2.
  name: ""
  # Processes share the site's tasks, and take over from one that dies.
  replicas: 2
  # A PersistentVolumeClaim for what file consumers write. With replicas on several nodes, it must be ReadWriteMany.
  dataClaim: ""
  resources:
    requests: {cpu: 500m, memory: 512Mi}

control:
  # Enable it in one region; a controller in a second stands by.
  enabled: false
  replicas: 1
  # A Secret whose key "token" is the console's token. Without one, the console is off.
  tokenSecret: ""
  # Whether that Secret also has the key "read-token", with a token that only reads.
  readToken: false
  resources:
    requests: {cpu: 100m, memory: 256Mi}

logFormat: json
# For the Prometheus operator. Without it, the pods' prometheus.io annotations say what to scrape.
podMonitor:
  enabled: false
  labels: {}

# These go to every pod as they are: for example, the brokers' credentials and certificates.
env: []
envFrom: []
volumes: []
volumeMounts: []
podAnnotations: {}
nodeSelector: {}
tolerations: []
affinity: {}
