"""Judges: their settings, the prompt, the calls and the cache. No SDK is loaded until a call is made."""

from evalkit._judges.grading import Grading as Grading
from evalkit._judges.grading import annotate_views as annotate_views
from evalkit._judges.grading import grade as grade
from evalkit._judges.grading import worst_case_cost as worst_case_cost
from evalkit._judges.judge import Judge as Judge
from evalkit._judges.pairwise import Winner as Winner
from evalkit._judges.pairwise import prefer as prefer
from evalkit._judges.reads import file_hashes as file_hashes
from evalkit._judges.settings import ACCESS_KEYS as ACCESS_KEYS
from evalkit._judges.settings import Connection as Connection
from evalkit._judges.settings import Identity as Identity
from evalkit._judges.settings import JudgeSettings as JudgeSettings
from evalkit._judges.settings import Provider as Provider
from evalkit._judges.settings import load_judges as load_judges
from evalkit._judges.verdict import Fault as Fault
from evalkit._judges.verdict import Usage as Usage
from evalkit._judges.verdict import Verdict as Verdict
