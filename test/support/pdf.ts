import { deflateSync } from "node:zlib";

/**
 * A PDF with these pages, compressed as real ones are. A page is its text, or else the bytes of its compressed content.
 * `field` is the value of a form's field on the first page.
 */
export function pdfOf(pages, { field, trailer = "" } = {}) {
  const draw = (text) =>
    `BT /F1 1 Tf 9 720 Td ${text
      .split("\n")
      .map((line) => `(${line}) Tj 0 -1.2 Td`)
      .join(" ")} ET`;
  const pageObjects = pages.flatMap((page, index) => {
    const content = (typeof page === "string" ? deflateSync(draw(page)) : page).toString("latin1");
    const resources = `/Resources << /Font << /F1 3 0 R >> >> ${field && index === 0 ? "/Annots [4 0 R]" : ""}`;
    return [
      `<< /Type /Page /Parent 2 0 R /MediaBox [0 0 612 792] /Contents ${6 + 2 * index} 0 R ${resources} >>`,
      `<< /Length ${content.length} /Filter /FlateDecode >>\nstream\n${content}\nendstream`,
    ];
  });
  const objects = [
    `<< /Type /Catalog /Pages 2 0 R ${field ? "/AcroForm << /Fields [4 0 R] >>" : ""} >>`,
    `<< /Type /Pages /Count ${pages.length} /Kids [${pages.map((_, index) => `${5 + 2 * index} 0 R`).join(" ")}] >>`,
    "<< /Type /Font /Subtype /Type1 /BaseFont /Helvetica >>",
    `<< /Type /Annot /Subtype /Widget /FT /Tx /T (Name) /V (${field}) /Rect [0 0 9 9] /P 5 0 R >>`,
    ...pageObjects,
  ];
  let file = "%PDF-1.4\n%\xe2\xe3\xcf\xd3\n";
  let table = `xref\n0 ${objects.length + 1}\n0000000000 65535 f \n`;
  for (const [index, object] of objects.entries()) {
    table += `${String(file.length).padStart(10, "0")} 00000 n \n`;
    file += `${index + 1} 0 obj\n${object}\nendobj\n`;
  }
  const end = `trailer\n<< /Size ${objects.length + 1} /Root 1 0 R ${trailer} >>\nstartxref\n${file.length}\n%%EOF\n`;
  return Buffer.from(file + table + end, "latin1");
}

export const PDF_TEXT = "The sum is 42";
export const PDF = pdfOf([PDF_TEXT]);
export const PDF_URL = `data:application/pdf;base64,${PDF.toString("base64")}`;
