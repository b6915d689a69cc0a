"""Answers HTTP requests with the classifier that `classify.py --save` wrote. See docs/guides/serving.md.

A request is a POST of a JSON list of texts, and the answer lists the classes of each.
"""

import argparse
import json
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import shardwright as sw
import torch
from classify import FastText, predict

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("dataset")
parser.add_argument("weights")
parser.add_argument("--port", type=int, default=8000)
parser.add_argument("--multi-label", action="store_true")
args = parser.parse_args()

dataset = sw.open(args.dataset)
weights = torch.load(args.weights, weights_only=True)
model = FastText(dataset.num_ids("input_ids"), weights["bag.weight"].shape[1], dataset.num_ids("label"))
model.load_state_dict(weights)


class Handler(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        try:
            texts = json.loads(self.rfile.read(int(self.headers.get("Content-Length", 0))))
            if not isinstance(texts, list) or not texts:
                raise ValueError("send a JSON list of one or more texts")
            self.answer(HTTPStatus.OK, predict(model, dataset, texts, args.multi_label))
        except (ValueError, TypeError) as error:
            self.answer(HTTPStatus.BAD_REQUEST, {"error": str(error)})

    def answer(self, status: HTTPStatus, value: object) -> None:
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(f"{json.dumps(value)}\n".encode())


ThreadingHTTPServer(("127.0.0.1", args.port), Handler).serve_forever()
