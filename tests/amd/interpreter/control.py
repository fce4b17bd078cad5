"""Instructions that branch, wait or read the clock."""

from collections.abc import Callable

from .assembly import Instruction, Symbol
from .errors import UnsupportedError
from .wave import State, Step, Wave

BRANCHES: dict[str, Callable[[Wave], bool]] = {
    "s_branch": lambda _: True,
    "s_cbranch_scc0": lambda wave: not wave.scc,
    "s_cbranch_scc1": lambda wave: wave.scc,
    "s_cbranch_vccz": lambda wave: wave.read(wave.vcc) == 0,
    "s_cbranch_vccnz": lambda wave: wave.read(wave.vcc) != 0,
    "s_cbranch_execz": lambda wave: wave.read(wave.exec) == 0,
    "s_cbranch_execnz": lambda wave: wave.read(wave.exec) != 0,
}

STOPS = {"s_sleep": State.ASLEEP, "s_barrier": State.AT_BARRIER, "s_endpgm": State.ENDED}

# These manage caches and pipelines, and the interpreter has neither.
NO_EFFECT = {
    "buffer_gl0_inv",
    "buffer_gl1_inv",
    "buffer_inv",
    "buffer_invl2",
    "buffer_wbinvl1_vol",
    "buffer_wbl2",
    "s_clause",
    "s_delay_alu",
    "s_inst_prefetch",
    "s_nop",
    "s_set_inst_prefetch_distance",
    "s_waitcnt",
    "s_waitcnt_depctr",
    "s_waitcnt_vscnt",
}


def decode(instruction: Instruction, labels: dict[str, int]) -> Step | None:
    match instruction.opcode, instruction.operands:
        case opcode, [Symbol(label)] if opcode in BRANCHES:
            if label not in labels:
                raise UnsupportedError("a branch leaves the kernel")
            return branch(BRANCHES[opcode], labels[label])
        case opcode, _ if opcode in STOPS:
            return stop(STOPS[opcode])
        case opcode, _ if opcode in NO_EFFECT:
            return lambda _: None
        case "s_sendmsg", [Symbol("sendmsg(MSG_DEALLOC_VGPRS)")]:
            return lambda _: None
        case ("s_memrealtime", [result]) | (
            "s_sendmsg_rtn_b64",
            [result, Symbol("sendmsg(MSG_RTN_GET_REALTIME)")],
        ):
            return lambda wave: wave.write(result, wave.device.clock)
    return None


def branch(is_taken: Callable[[Wave], bool], target: int) -> Step:
    def step(wave: Wave) -> None:
        if is_taken(wave):
            wave.next_line = target

    return step


def stop(state: State) -> Step:
    def step(wave: Wave) -> None:
        wave.state = state

    return step
