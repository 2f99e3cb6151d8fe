"""The zip of XML parts that a workbook is. A part that nobody changed keeps its bytes."""

import io
import posixpath
import re
import zipfile
from urllib.parse import unquote

from lxml import etree

from reportgen.model.errors import ReportgenError

Element = etree._Element

MAIN = "{http://schemas.openxmlformats.org/spreadsheetml/2006/main}"
RELATIONSHIPS = "http://schemas.openxmlformats.org/officeDocument/2006/relationships"
MAX_BYTES = 32 * 2**20
"""Of a template, packed or unpacked."""

_CONTENT_TYPES = "[Content_Types].xml"
_SPREADSHEET = "application/vnd.openxmlformats-officedocument.spreadsheetml"
_PARSER = etree.XMLParser(resolve_entities=False)
_NOT_FOR_XML = re.compile("[\x00-\x08\x0b-\x1f\ud800-\udfff\ufffe\uffff]|_(?=x[0-9A-Fa-f]{4}_)")


def escaped(text: str) -> str:
    """A workbook writes a character that XML cannot hold as _x001B_."""
    return _NOT_FOR_XML.sub(lambda match: f"_x{ord(match[0]):04X}_", text)


def unescaped(text: str) -> str:
    return re.sub("_x([0-9A-Fa-f]{4})_", lambda match: chr(int(match[1], 16)), text)


def remove(element: Element | None) -> None:
    if element is not None and (parent := element.getparent()) is not None:
        parent.remove(element)


class Package:
    def __init__(self, content: bytes) -> None:
        with zipfile.ZipFile(io.BytesIO(content)) as pack:
            self._parts = {name: pack.read(name) for name in pack.namelist()}
        self._parsed: dict[str, tuple[Element, bytes]] = {}
        """Each part's tree, and that tree's bytes before any change."""

    def xml(self, part: str) -> Element:
        """Changes to it are saved."""
        if part not in self._parsed:
            root = etree.fromstring(self._parts[part], _PARSER)
            self._parsed[part] = root, _bytes_of(root)
        return self._parsed[part][0]

    def of_type(self, ending: str) -> list[str]:
        """The parts whose content type has this ending."""
        listed = (one for one in self.xml(_CONTENT_TYPES) if one.get("ContentType", "").endswith(ending))
        return [part for one in listed if (part := one.get("PartName", "")[1:]) in self._parts]

    def related(self, part: str, kind: str) -> dict[str, str]:
        """The parts of one kind, such as 'table', that `part` links to, by their ids."""
        if _links_of(part) not in self._parts:
            return {}
        links = (link for link in self.xml(_links_of(part)) if link.get("Type") == f"{RELATIONSHIPS}/{kind}")
        return {link.get("Id", ""): _target(part, link) for link in links}

    def add(self, owner: str, kind: str, name: str, content: bytes) -> str:
        """Adds a part beside `owner`, and returns the id by which that links to it."""
        part = posixpath.join(posixpath.dirname(owner), name)
        self._parts[part] = content
        types, links = self.xml(_CONTENT_TYPES), self.xml(_links_of(owner))
        override = {"PartName": f"/{part}", "ContentType": f"{_SPREADSHEET}.{kind}+xml"}
        etree.SubElement(types, etree.QName(etree.QName(types).namespace, "Override"), override)
        link = {"Id": "reportgen", "Type": f"{RELATIONSHIPS}/{kind}", "Target": name}
        etree.SubElement(links, links[0].tag, link)
        return link["Id"]

    def drop(self, owner: str, kind: str) -> None:
        for id, part in self.related(owner, kind).items():
            self._parts.pop(part, None)
            remove(self.xml(_links_of(owner)).find(f"*[@Id='{id}']"))
            remove(self.xml(_CONTENT_TYPES).find(f"*[@PartName='/{part}']"))

    def saved(self) -> bytes:
        content = io.BytesIO()
        with zipfile.ZipFile(content, "w") as pack:
            for name, part in self._parts.items():
                if name in self._parsed:
                    root, as_read = self._parsed[name]
                    if (now := _bytes_of(root)) != as_read:
                        part = now
                pack.writestr(zipfile.ZipInfo(name), part, zipfile.ZIP_DEFLATED)
        return content.getvalue()


def check_template(content: bytes) -> None:
    """Raises an error whose message follows the file's name."""
    too_large = ReportgenError(f"is over the limit of {MAX_BYTES >> 20} MiB unpacked")
    if len(content) > MAX_BYTES:
        raise too_large
    if content.startswith(b"\xd0\xcf\x11\xe0") and "EncryptedPackage".encode("utf-16-le") in content:
        raise ReportgenError("is encrypted; save a copy with no password")
    with zipfile.ZipFile(io.BytesIO(content)) as pack:
        if any(member.flag_bits & 1 for member in pack.infolist()):
            raise ReportgenError("is encrypted; save a copy with no password")
        if sum(member.file_size for member in pack.infolist()) > MAX_BYTES:
            raise too_large
        if f"{_SPREADSHEET}.sheet.main+xml".encode() not in pack.read(_CONTENT_TYPES):
            raise zipfile.BadZipFile("another kind of document, or a workbook with macros")


def _bytes_of(root: Element) -> bytes:
    return etree.tostring(root, xml_declaration=True, encoding="UTF-8", standalone=True)


def _links_of(part: str) -> str:
    folder, name = posixpath.split(part)
    return posixpath.join(folder, "_rels", f"{name}.rels")


def _target(part: str, link: Element) -> str:
    path = posixpath.join("/", posixpath.dirname(part), unquote(link.get("Target", "")))
    return posixpath.normpath(path)[1:]
