"""The app's addresses. A file is named by its key in the job, so no request can name any other."""

import tempfile
import threading
from importlib.resources import files
from typing import Any, TypeVar

import msgspec
from flask import Blueprint, Flask, Response, request, send_file
from werkzeug.exceptions import HTTPException

from unshade.errors import UnshadeError
from unshade.output import why_not_a_photo
from unshade_orchestrator import report
from unshade_orchestrator.report import pictures
from unshade_orchestrator.report.formatting import legible
from unshade_orchestrator.review import browsing, deciding, describing, export, guard, views
from unshade_orchestrator.review.desk import Desk, NoSuchFileError, ReviewError, Standing
from unshade_orchestrator.review.draft import mask_of
from unshade_orchestrator.review.edits import Edit
from unshade_orchestrator.review.studio import Studio
from unshade_storage.ledger import Ledger, LedgerError
from unshade_storage.ledger.jobs import Job
from unshade_storage.objects import StoreError
from unshade_worker.targets import name_for

_Arguments = TypeVar("_Arguments")
_Json = dict[str, Any]
_THUMBNAIL, _MOST_THUMBNAIL_BYTES = 360, 512 << 20
_STATUS: dict[type[Exception], int] = {
    msgspec.DecodeError: 400,
    NoSuchFileError: 404,
    ReviewError: 409,
    UnshadeError: 409,
    StoreError: 409,
    LedgerError: 503,
}


def create_app(ledger: Ledger, job: Job, token: str) -> Flask:
    app, desk = Flask(__name__, static_url_path=f"/{token}/static"), Desk(ledger, job)
    studio = Studio(desk.spec)
    guard.protect(app, token)
    for routes in (_page(app), _listing(desk), _pictures(desk, studio), _changes(desk, studio)):
        app.register_blueprint(routes, url_prefix=f"/{token}")
    for kind, status in _STATUS.items():
        app.register_error_handler(kind, lambda error, status=status: _refusal(str(error), status))
    app.register_error_handler(HTTPException, lambda error: _refusal(error.description, error.code))
    return app


def _page(app: Flask) -> Blueprint:
    routes = Blueprint("page", __name__)

    @routes.get("/")
    def index() -> Response:
        return app.send_static_file("index.html")

    @routes.get("/theme.css")
    def theme() -> Response:
        return Response((files(report) / "templates/theme.css").read_bytes(), mimetype="text/css")

    return routes


def _listing(desk: Desk) -> Blueprint:
    routes = Blueprint("listing", __name__)

    @routes.get("/job")
    def job() -> _Json:
        return describing.job(desk)

    @routes.get("/files")
    def page() -> _Json:
        found = desk.page(_arguments(browsing.Query))
        return {"files": [describing.file(each, desk.spec) for each in found], "more": len(found) == browsing.PAGE}

    @routes.get("/files/<key>")
    def one(key: str) -> _Json:
        return describing.file(desk.find(key), desk.spec)

    return routes


def _pictures(desk: Desk, studio: Studio) -> Blueprint:
    routes, spec, few_at_once = Blueprint("pictures", __name__), desk.spec, threading.Semaphore(2)

    def photo(key: str) -> Standing:
        standing = desk.find(key)
        if kind := why_not_a_photo(standing.file.path, spec.options):
            raise ReviewError(f"it has no picture to show: {kind}")
        return standing

    @routes.get("/files/<key>/thumbnail")
    def thumbnail(key: str) -> Response:
        standing = photo(key)
        store, name = studio.stores.source, standing.file.path
        if standing.record:
            store, name = studio.stores.places[spec.dest.url], name_for(spec, name, None)
        with few_at_once:
            small = pictures.small(store.read(name, limit=_MOST_THUMBNAIL_BYTES)[0], spec.options, _THUMBNAIL)[0]
        return Response(views.jpeg(small), mimetype="image/jpeg")

    @routes.get("/files/<key>/size")
    def size(key: str) -> _Json:
        with studio.open(photo(key)) as draft:
            width, height = views.upright_size(draft.original)
            return {"width": width, "height": height, "pages": draft.photo.pages}

    @routes.get("/files/<key>/picture")
    def picture(key: str) -> Response:
        standing, view = photo(key), _arguments(views.View)
        with studio.open(standing) as draft:
            if view.side == "before" or not standing.record:
                data, kind = views.picture(view, draft.original)
            elif standing.is_edited:
                data, kind = views.picture(view, draft.original, draft.preview(standing.edits))
            else:
                data, kind = views.picture(view, draft.output())
        return Response(data, mimetype=kind)

    @routes.get("/files/<key>/mask")
    def mask(key: str) -> _Json:
        standing = photo(key)
        with studio.open(standing) as draft:
            scene, marks = draft.scene(standing.edits)
        overlay = pictures.as_overlay(mask_of(scene), marks.leave, 1 << 20)
        return {"overlay": overlay, "note": describing.note(scene, marks)}

    @routes.get("/masks")
    def count_masks() -> _Json:
        return {"count": len(export.corrected(desk))}

    @routes.get("/masks.zip")
    def masks() -> Response:
        file = tempfile.TemporaryFile()  # noqa: SIM115  # The response closes it.
        export.write_zip(desk, studio.stores.source, file)
        file.seek(0)
        return send_file(file, as_attachment=True, download_name=f"unshade-masks-{desk.job_id}.zip")

    return routes


def _changes(desk: Desk, studio: Studio) -> Blueprint:
    routes = Blueprint("changes", __name__)

    @routes.post("/files/<key>/edits")
    def add(key: str) -> _Json:
        return describing.file(desk.add(key, msgspec.json.decode(request.data, type=Edit)), desk.spec)

    @routes.post("/files/<key>/undo")
    def undo(key: str) -> _Json:
        return describing.file(desk.undo(key), desk.spec)

    @routes.post("/files/<key>/decision")
    def decide(key: str) -> _Json:
        wish = msgspec.json.decode(request.data, type=deciding.Decision)
        return describing.file(deciding.decide(desk, studio, key, wish), desk.spec)

    return routes


def _arguments(kind: type[_Arguments]) -> _Arguments:
    return msgspec.convert({name: value for name, value in request.args.items() if value}, kind, strict=False)


def _refusal(message: str, status: int) -> Response:
    return Response(legible(message), status, mimetype="text/plain")
