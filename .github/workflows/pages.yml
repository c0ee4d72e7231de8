name: Pages

on:
  push:
    branches: [main]
    paths: ["site/**", ".github/workflows/pages.yml"]
  workflow_dispatch:
    inputs:
      imagenet:
        description: Build the ImageNetV2 demo, and deploy it beside site/
        type: choice
        options: [as-usual, with-pictures, without-pictures, leave-out]
        default: as-usual

permissions:
  contents: read

concurrency:
  group: pages
  cancel-in-progress: false

jobs:
  build:
    runs-on: ubuntu-latest
    timeout-minutes: 120
    env:
      # A deployment replaces the whole site. The repository's variable IMAGENET keeps the demo on every push.
      IMAGENET: ${{ inputs.imagenet != 'as-usual' && inputs.imagenet || vars.IMAGENET || 'leave-out' }}
      CONFORMAL_LENS_CACHE: ${{ github.workspace }}/conformal-lens-cache
    steps:
      - uses: actions/checkout@v5
      - name: Check that the whole site was committed
        run: |
          python3 - <<'END'
          import json, os, sys
          built = json.load(open("site/.conformal-lens")).get("files", ())
          lacking = [f"site/{name}" for name in built if not os.path.exists(f"site/{name}")]
          sys.exit(f"A .gitignore may have left out {', '.join(lacking)}" if lacking else 0)
          END
      - if: env.IMAGENET != 'leave-out'
        uses: actions/setup-python@v6
        with:
          python-version: "3.12"
      - if: env.IMAGENET != 'leave-out'
        run: pip install --constraint build/requirements.lock '.[onnx]'
      # The store itself knows which results still hold, so the newest one is always worth having.
      - if: env.IMAGENET != 'leave-out'
        uses: actions/cache/restore@v5
        with:
          path: ${{ env.CONFORMAL_LENS_CACHE }}/demo/imagenet-v2.store
          key: imagenet-v2-store-${{ github.run_id }}-${{ github.run_attempt }}
          restore-keys: imagenet-v2-store-
      - if: env.IMAGENET != 'leave-out'
        id: demos
        timeout-minutes: 100
        run: python build/make_pages.py "$IMAGENET" conformal-lens-pages
      # After a failure too, so that the next run goes on from there.
      - if: ${{ !cancelled() && steps.demos.outcome != 'skipped' }}
        uses: actions/cache/save@v5
        with:
          path: ${{ env.CONFORMAL_LENS_CACHE }}/demo/imagenet-v2.store
          key: imagenet-v2-store-${{ github.run_id }}-${{ github.run_attempt }}
      - uses: actions/upload-pages-artifact@v5
        with:
          path: ${{ env.IMAGENET == 'leave-out' && 'site' || 'conformal-lens-pages' }}

  deploy:
    needs: build
    runs-on: ubuntu-latest
    permissions:
      pages: write
      id-token: write
    environment:
      name: github-pages
      url: ${{ steps.deploy.outputs.page_url }}
    steps:
      - id: deploy
        uses: actions/deploy-pages@v5
