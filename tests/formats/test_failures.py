import pytest

from reportgen.parsing.failures import error_in

STEP = "slurmstepd: error: *** STEP 9.0 ON cn1 CANCELLED AT 2026-02-03T04:05:06"
ERRORS = [
    (f"{STEP} DUE TO TIME LIMIT ***", "hung", "CANCELLED DUE TO TIME LIMIT", None),
    (f"{STEP} DUE TO PREEMPTION ***", "crashed", "CANCELLED DUE TO PREEMPTION", None),
    (f"{STEP} ***", "crashed", "CANCELLED", None),
    ("error: Detected 2 oom-kill event(s) in StepId=9.0.", "crashed", "Detected 2 oom-kill event", None),
    ("srun: error: cn7: tasks 0-3: Out Of Memory", "crashed", "Out Of Memory", "cn7"),
    ("srun: error: Node failure on cn7", "crashed", "Node failure", "cn7"),
    ("=>> PBS: job killed: walltime 61 exceeded limit 60", "hung", "PBS: job killed: walltime", None),
    ("=>> PBS: job killed: mem 9kb exceeded limit 8kb", "crashed", "PBS: job killed: mem", None),
    ("TERM_RUNLIMIT: job killed after reaching LSF run time limit.", "hung", "TERM_RUNLIMIT", None),
    ("Exited with exit code 140.", "crashed", "Exited with exit code 140", None),
    ("9.1s: job.exception f2n type=timeout severity=0 expired", "hung", "job.exception timeout", None),
    ("flux-job: task(s) Killed", "crashed", "flux-job: task(s) Killed", None),
    ("rank 1 with PID 5 on node cn7 exited on signal 9 (Killed).", "crashed", "exited on signal 9", "cn7"),
    ("[cn7:55] *** An error occurred in MPI_Recv", "crashed", "An error occurred in MPI_Recv", "cn7"),
    ("Abort(1) on node 0: Fatal error in PMPI_Wait: Other", "crashed", "Fatal error in PMPI_Wait", None),
    ("cn7: rank 3 died from signal 6", "crashed", "died from signal 6", "cn7"),
    ("[cn7:55   :0:55] Caught signal 7 (Bus error: bad address)", "crashed", "Caught signal 7", "cn7"),
    ("[cn7:5:0:5] log.c:9  Remote access on mlx5_1:1/IB (synd 0x13", "crashed", "Remote access", "cn7"),
    ("job.sh: line 3:    55 Killed                  ./run -p SECRET", "crashed", "Killed", None),
    ("job.sh: line 3: 55 Killed sshpass -p SECRET", "crashed", "Killed", None),
    ("job.sh: line 3: 55 Aborted    (core dumped) x -p SECRET", "crashed", "Aborted (core dumped)", None),
    ("job.sh[4]: 55 Quit", "crashed", "Quit", None),
    ("1.2s: flux-shell[1]: FATAL: doom: rank 1 exited", "crashed", "flux-shell[1]: FATAL", None),
    ("[u.c:9] ROCM call 'hipMalloc(SECRET)' failed with 2: no", "crashed", "ROCM call failed with 2", None),
    ("Terminated", "crashed", "Terminated", None),
    ("zsh: killed     ./run SECRET", "crashed", "killed", None),
    ("[12.5] Out of memory: Killed process 55 (run)", "crashed", "Out of memory: Killed process", None),
    ("terminate called after throwing: key SECRET", "crashed", "terminate called after throwing", None),
    ("run: /SECRET/a.c:5: f: Assertion `SECRET' failed.", "crashed", "Assertion failed", None),
    (
        "job.sh: line 2: /SECRET/run: No such file or directory",
        "setup failed",
        "No such file or directory",
        None,
    ),
    ("sh: 1: mpirun: not found", "setup failed", "not found", None),
    (
        "launch failed on cn7: Couldn't get a port.",
        "setup failed",
        "launch failed: Couldn't get a port",
        "cn7",
    ),
    (
        "start failed on cn7: cannot run /home/kim/a --key=x",
        "setup failed",
        "start failed: cannot run",
        "cn7",
    ),
    ("start failed on cn7: TOKEN=hunter2", "setup failed", "start failed", "cn7"),
]
HARMLESS = [
    "[1700000000.1] [cn7:55:0] ib_md.c:309 UCX ERROR ibv_reg_mr failed, trying another way",
    "srun: job 9 queued and waiting for resources",
    "srun: error: ioctl(TIOCGWINSZ): Inappropriate ioctl for device",
    "job.sh: line 9: 55 Terminated              rocm-smi --showpower",
    "3.1s: job.exception type=note severity=7 a remark",
    "TERM_PROGRAM=tmux",
    "slurmstepd: error: Exceeded step memory limit at some point.",
    "+ grep -c 'Segmentation fault' run.log",
    "Killed 0 stale processes",
    "Terminated  jobs: 0",
    "cat: /etc/motd: No such file or directory",
]


@pytest.mark.parametrize(("line", "failure", "message", "node"), ERRORS)
def test_only_the_recognised_words_are_quoted(line, failure, message, node):
    assert error_in(f"first\nsecond\n{line}\nlast\n")[:4] == (failure, message, node, 2)


@pytest.mark.parametrize("line", HARMLESS)
def test_what_healthy_runs_print_is_no_error(line):
    assert error_in(line) is None


def test_the_first_error_is_the_cause_and_a_later_one_may_name_the_host():
    error = error_in("Memory access fault by GPU node-2\nsrun: error: cn7: task 1: Aborted\n")
    assert (error.message, error.node) == ("Memory access fault by GPU", "cn7")
