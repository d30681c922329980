"""Months as spreadsheets in several languages write them."""

_NAMES = (
    "january januar jänner janvier enero janeiro gennaio januari",
    "february februar février fevrier febrero fevereiro febbraio februari",
    "march märz mrz mars marzo março maart mrt",
    "april avril abril aprile",
    "may mai mayo maio maggio mei",
    "june juni juin junio junho giugno",
    "july juli juillet julio julho luglio",
    "august août aout agosto augustus",
    "september septembre septiembre setembro settembre",
    "october oktober octobre octubre outubro ottobre",
    "november novembre noviembre novembro",
    "december dezember décembre decembre diciembre dezembro dicembre",
)
_FORMS = [
    {form for name in names.split() for form in (name, name[:3], name[:4], name[:5])} for names in _NAMES
]
# Whole and shortened names, less any that fits two months, as "jui" does.
MONTHS = {
    form: number
    for number, forms in enumerate(_FORMS, 1)
    for form in forms
    if sum(form in others for others in _FORMS) == 1
}
