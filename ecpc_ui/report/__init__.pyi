from .document import REPORT_FILENAME as REPORT_FILENAME
from .document import report_html as report_html
