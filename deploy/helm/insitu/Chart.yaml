apiVersion: v2
name: insitu
description: One region of an insitu deployment, and its controller if that is here
type: application
version: 0.1.0
