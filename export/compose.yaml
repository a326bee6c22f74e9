# Serves ../serving/reviews/<version>/. See README.md.
services:
  serving:
    # Run smoke_test.py after you change the tag.
    image: tensorflow/serving:${TF_SERVING_TAG:-2.20.0}
    # The image is built for nothing else. An Arm machine has to emulate it.
    platform: linux/amd64
    restart: unless-stopped
    ports:
      # TF Serving has no authentication, so these are open to this machine only.
      - "127.0.0.1:8500:8500" # gRPC
      - "127.0.0.1:8501:8501" # REST
    volumes:
      - ${MODELS:-../serving}:/models:ro
      # A folder and not two files, so that the server sees a file that an editor has replaced.
      - ./config:/config:ro
    command:
      - --model_config_file=/config/models.config
      - --model_config_file_poll_wait_seconds=10
      # Without this, the server does not restart while the file has a label.
      - --allow_version_labels_for_unavailable_models=true
      - --enable_batching=true
      - --batching_parameters_file=/config/batching.config
