import io

import openpyxl


def make_workbook(**sheets):
    """Return an XLSX file with one sheet per keyword. Rows may differ in length."""
    book, file = openpyxl.Workbook(write_only=True), io.BytesIO()
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(file)
    return file.getvalue()
