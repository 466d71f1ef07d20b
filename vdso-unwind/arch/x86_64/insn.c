// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Decode an instruction's length, its operands and the registers that it writes. */
#include "arch/insn.h"

#define MAX_LENGTH 15

#define REX 0x40
#define REX_W 8
#define REX_R 4
#define REX_X 2
#define REX_B 1

/*
 * What follows each opcode of the one-byte map and of the 0F map:
 *
 *   .  nothing          m  ModRM            p  it is a prefix
 *   b  8 bits           B  ModRM, 8 bits    x  not in user code
 *   z  16 or 32 bits    Z  ModRM, as z      g  ModRM, and an immediate if a test
 *   w  16 bits          d  32 bits          v  16 to 64 bits    o  an address
 */
/* clang-format off */
static const char operands[] =
	/*    00 */ "mmmmbzxxmmmmbzxx"
	/*    10 */ "mmmmbzxxmmmmbzxx"
	/*    20 */ "mmmmbzpxmmmmbzpx"
	/*    30 */ "mmmmbzpxmmmmbzpx"
	/*    40 */ "pppppppppppppppp"
	/*    50 */ "................"
	/*    60 */ "xxxmppppzZbBxxxx"
	/*    70 */ "bbbbbbbbbbbbbbbb"
	/*    80 */ "BZxBmmmmmmmmmmmm"
	/*    90 */ "..........x....."
	/*    A0 */ "oooo....bz......"
	/*    B0 */ "bbbbbbbbvvvvvvvv"
	/*    C0 */ "BBw.xxBZx.xx.bxx"
	/*    D0 */ "mmmmxxx.mmmmmmmm"
	/*    E0 */ "bbbbxxxxddxbxxxx"
	/*    F0 */ "pxpp..gg..xx..mm"
	/* 0F 00 */ "mmmmx.xxxxx.xmxx"
	/* 0F 10 */ "mmmmmmmmmmmmmmmm"
	/* 0F 20 */ "xxxxxxxxmmmmmmmm"
	/* 0F 30 */ "x.x.xxxxxxxxxxxx"
	/* 0F 40 */ "mmmmmmmmmmmmmmmm"
	/* 0F 50 */ "mmmmmmmmmmmmmmmm"
	/* 0F 60 */ "mmmmmmmmmmmmmmmm"
	/* 0F 70 */ "BBBBmmm.mmmmmmmm"
	/* 0F 80 */ "dddddddddddddddd"
	/* 0F 90 */ "mmmmmmmmmmmmmmmm"
	/* 0F A0 */ "xx.mBmmmxxxmBmmm"
	/* 0F B0 */ "mmmmmmmmmxBmmmmm"
	/* 0F C0 */ "mmBmBBBm........"
	/* 0F D0 */ "mmmmmmmmmmmmmmmm"
	/* 0F E0 */ "mmmmmmmmmmmmmmmm"
	/* 0F F0 */ "mmmmmmmmmmmmmmmx";

/*
 * Which general registers each of them writes; a capital stands for a byte register:
 *
 *   r  the r/m operand    g  the reg operand    x  both       y  reg and %rax
 *   a  %rax               s  some that a callee need not preserve
 *   ?  it depends on more than the opcode
 */
static const char results[] =
	/*    00 */ "RrGgaa..RrGgaa.."
	/*    10 */ "RrGgaa..RrGgaa.."
	/*    20 */ "RrGgaa..RrGgaa.."
	/*    30 */ "RrGgaa.........."
	/*    40 */ "................"
	/*    50 */ "........gggggggg"
	/*    60 */ "...g.....g.g...."
	/*    70 */ "................"
	/*    80 */ "??.?..XxRrGgrg.r"
	/*    90 */ "?yyyyyyyas.....a"
	/*    A0 */ "aa..ssss..ssssss"
	/*    B0 */ "GGGGGGGGgggggggg"
	/*    C0 */ "Rr....Rr.....a.."
	/*    D0 */ "RrRr...a.......a"
	/*    E0 */ "sss............."
	/*    F0 */ "......??......R?"
	/* 0F 00 */ "rsgg.?.........."
	/* 0F 10 */ "..............?."
	/* 0F 20 */ "............gg.."
	/* 0F 30 */ ".s.s............"
	/* 0F 40 */ "????????????????"
	/* 0F 50 */ "g..............."
	/* 0F 60 */ "................"
	/* 0F 70 */ "........gg....?."
	/* 0F 80 */ "................"
	/* 0F 90 */ "????????????????"
	/* 0F A0 */ "..?.rr.....rrrrg"
	/* 0F B0 */ "??.r..ggg.?rgggg"
	/* 0F C0 */ "Xx...g.?gggggggg"
	/* 0F D0 */ ".......g........"
	/* 0F E0 */ "................"
	/* 0F F0 */ "................";
/* clang-format on */

_Static_assert(sizeof(operands) == 0x201 && sizeof(results) == 0x201, "each opcode has a letter");

static const u8 dwarf_number[16] = {
	VU_RAX, VU_RCX, VU_RDX, VU_RBX, VU_SP,	VU_FP,	VU_RSI, VU_RDI,
	VU_R8,	VU_R9,	VU_R10, VU_R11, VU_R12, VU_R13, VU_R14, VU_R15
};

#define SCRATCH (BIT(VU_RAX) | BIT(VU_RCX) | BIT(VU_RDX) | BIT(VU_RSI) | BIT(VU_RDI))

/* @reg, @rm and @third have their hardware numbers here. */
struct decoder {
	struct vu_cursor code;
	u8 rex;
	u8 reg;
	u8 rm;
	u8 third;
	bool vex;
	bool short_operand;
	bool short_address;
	bool segment;
	bool rep;
};

static u8 get_prefixes(struct decoder *d)
{
	for (;;) {
		u8 byte = vu_get(&d->code, 1);

		if ((byte & 0xf0) == REX) {
			d->rex = byte;
			continue;
		}
		if (operands[byte] != 'p')
			return byte;
		d->rex = 0;
		d->short_operand |= byte == 0x66;
		d->short_address |= byte == 0x67;
		d->segment |= byte == 0x64 || byte == 0x65;
		d->rep |= byte == 0xf3;
	}
}

/* Read the rest of a VEX or EVEX prefix, and return the opcode map. */
static u8 get_vex(struct decoder *d, u8 first)
{
	u8 byte = vu_get(&d->code, 1), map = 1;

	d->vex = true;
	d->rex = REX | (~byte >> 5 & REX_R);
	if (first != 0xc5) {
		d->rex |= ~byte >> 5 & (REX_X | REX_B);
		map = byte & (first == 0x62 ? 0x07 : 0x1f);
		byte = vu_get(&d->code, 1);
		d->rex |= byte >> 4 & REX_W;
	}
	d->third = ~byte >> 3 & 0xf;
	d->rep = (byte & 3) == 2;
	if (first == 0x62)
		vu_skip(&d->code, 1);
	if (!map)
		vu_cursor_fail(&d->code);
	return map;
}

static u16 get_opcode(struct decoder *d)
{
	u8 byte = get_prefixes(d), map;

	if (byte == 0xc4 || byte == 0xc5 || byte == 0x62) {
		map = get_vex(d, byte);
	} else if (byte == 0x0f) {
		byte = vu_get(&d->code, 1);
		if (byte != 0x38 && byte != 0x3a)
			return 0x100 | byte;
		map = byte == 0x38 ? 2 : 3;
	} else {
		return byte;
	}
	return map << 8 | vu_get(&d->code, 1);
}

static u8 extend(const struct decoder *d, u8 field, u8 rex_bit)
{
	return (field & 7) | (d->rex & rex_bit ? 8 : 0);
}

static void get_modrm(struct decoder *d, struct vu_insn *insn)
{
	u8 modrm = vu_get(&d->code, 1), mod = modrm >> 6, base = modrm & 7;
	bool has_sib = base == 4;

	insn->digit = modrm >> 3 & 7;
	d->reg = extend(d, insn->digit, REX_R);
	if (mod == 3) {
		d->rm = extend(d, base, REX_B);
		insn->rm = dwarf_number[d->rm];
		return;
	}

	insn->plain = !d->segment && !d->short_address;
	if (has_sib) {
		u8 sib = vu_get(&d->code, 1);

		insn->index = dwarf_number[extend(d, sib >> 3, REX_X)];
		if (insn->index != VU_SP) {
			insn->scale = insn->plain << (sib >> 6);
			insn->plain = false;
		}
		base = sib & 7;
	}
	if (mod == 0 && base == 5) {
		insn->base = has_sib ? VU_NO_REG : VU_IP;
		mod = 2;
	} else {
		insn->base = dwarf_number[extend(d, base, REX_B)];
	}
	if (mod)
		insn->disp = mod == 1 ? (s8)vu_get(&d->code, 1) : (s32)vu_get(&d->code, 4);
}

static __always_inline s64 get_immediate(struct decoder *d, char form)
{
	struct vu_cursor *c = &d->code;

	if (form == 'b' || form == 'B')
		return (s8)vu_get(c, 1);
	if ((form == 'v' && (d->rex & REX_W)) || (form == 'o' && !d->short_address))
		return (s64)vu_get(c, 8);
	if (form == 'd' || form == 'o')
		return (s32)vu_get(c, 4);
	if (form == 'w' || (d->short_operand && !(d->rex & REX_W)))
		return (s16)vu_get(c, 2);
	return (s32)vu_get(c, 4);
}

static char operands_of(u16 opcode)
{
	if (opcode < 0x200)
		return operands[opcode];
	return opcode >> 8 == 3 ? 'B' : 'm';
}

/* Without a REX prefix, the byte registers from 4 to 7 are the high halves of 0 to 3. */
static u16 mask_of(const struct decoder *d, u8 reg, bool byte)
{
	if (reg == VU_NO_REG)
		return 0;
	return BIT(dwarf_number[byte && !d->rex ? reg & 3 : reg]);
}

static u16 irregular_writes(const struct decoder *d, const struct vu_insn *insn)
{
	u16 rm = mask_of(d, d->rm, !(insn->opcode & 1)), wide_rm = mask_of(d, d->rm, false);
	u16 reg = mask_of(d, d->reg, false);

	switch (insn->opcode) {
	case 0x80 ... 0x83: /* arithmetic, or cmp */
		return insn->digit == 7 ? 0 : rm;
	case 0x90: /* nop, or xchg with %r8 */
		return d->reg ? reg | BIT(VU_RAX) : 0;
	case 0xf6 ... 0xf7: /* test; not, neg; multiplication and division */
		if (insn->digit >= 4)
			return BIT(VU_RAX) | BIT(VU_RDX);
		return insn->digit >= 2 ? rm : 0;
	case VU_OPCODE_INDIRECT: /* inc, dec */
		return insn->digit < 2 ? rm : 0;
	case VU_OPCODE_SYSCALL:
		return BIT(VU_RAX) | BIT(VU_RCX) | BIT(VU_R11);
	case 0x11e: /* rdssp, or endbr64 */
		return d->rep && insn->digit == 1 ? wide_rm : 0;
	case 0x140 ... 0x14f: /* cmov, or an operation on masks */
		return d->vex ? 0 : reg;
	case 0x17e: /* movd, or movq between vectors */
		return d->rep ? 0 : wide_rm;
	case 0x190 ... 0x19f: /* set, or kmov */
		if (d->vex)
			return insn->opcode == 0x193 ? reg : 0;
		return mask_of(d, d->rm, true);
	case 0x1a2: /* cpuid */
		return SCRATCH | BIT(VU_RBX);
	case 0x1b0 ... 0x1b1: /* cmpxchg */
		return rm | BIT(VU_RAX);
	case 0x1ba: /* bt, or one that changes the bit */
		return insn->digit == 4 ? 0 : wide_rm;
	case 0x1c7: /* cmpxchg16b, rdrand */
		return wide_rm | BIT(VU_RAX) | BIT(VU_RDX);
	case 0x2f3: /* blsr */
		return mask_of(d, d->third, false);
	case 0x2f6: /* mulx, adcx */
		return reg | mask_of(d, d->third, false);
	case 0x2f0 ... 0x2f2: /* movbe, crc32, andn */
	case 0x2f5: /* bzhi, pdep */
	case 0x2f7: /* shlx */
	case 0x3f0: /* rorx */
		return reg;
	case 0x314 ... 0x317: /* pextr */
		return wide_rm;
	case 0x360 ... 0x363: /* pcmpistri */
		return BIT(VU_RCX);
	}
	return 0;
}

static u16 writes(const struct decoder *d, const struct vu_insn *insn)
{
	char result = insn->opcode < 0x200 ? results[insn->opcode] : '?';
	bool byte = result < 'a';

	switch (result) {
	case 'r':
	case 'R':
		return mask_of(d, d->rm, byte);
	case 'g':
	case 'G':
		return mask_of(d, d->reg, byte);
	case 'x':
	case 'X':
		return mask_of(d, d->rm, byte) | mask_of(d, d->reg, byte);
	case 'y':
		return mask_of(d, d->reg, false) | BIT(VU_RAX);
	case 'a':
		return BIT(VU_RAX);
	case 's':
		return SCRATCH;
	case '?':
		return irregular_writes(d, insn);
	}
	return 0;
}

static enum vu_flow flow(const struct vu_insn *insn)
{
	switch (insn->opcode) {
	case 0x70 ... 0x7f:
	case 0xe0 ... 0xe3:
	case 0x180 ... 0x18f:
		return VU_FLOW_BRANCH;
	case 0xe9:
	case 0xeb:
		return VU_FLOW_JUMP;
	case 0xe8:
		return VU_FLOW_CALL;
	case 0xc2:
	case 0xc3:
		return VU_FLOW_RETURN;
	case 0xcc: /* int3 */
	case 0xf4: /* hlt */
	case 0x10b: /* ud2 */
		return VU_FLOW_STOP;
	case 0x00: /* padding of zeros */
		return insn->base == VU_RAX && !insn->digit && !insn->disp ? VU_FLOW_STOP :
									     VU_FLOW_NEXT;
	case 0x8f: /* pop, or AMD's XOP prefix */
		return insn->digit ? VU_FLOW_STOP : VU_FLOW_NEXT;
	case VU_OPCODE_INDIRECT:
		if (insn->digit == 2 || insn->digit == 4)
			return insn->digit == 2 ? VU_FLOW_CALL : VU_FLOW_JUMP;
		return insn->digit < 2 || insn->digit == 6 ? VU_FLOW_NEXT : VU_FLOW_STOP;
	}
	return VU_FLOW_NEXT;
}

/*
 * Decode the instruction at @addr, which need not have been checked.  Return false
 * if there is no code there, or none that a program would run.
 */
bool vu_insn_decode(struct vu_walk *w, u64 addr, struct vu_insn *insn)
{
	const struct vu_region *text = vu_code_region(w, addr);
	struct decoder d = { .rm = VU_NO_REG, .third = VU_NO_REG };
	char form;

	if (!text)
		return false;
	d.code.pos = addr;
	d.code.end = text->end - addr < MAX_LENGTH ? text->end : addr + MAX_LENGTH;
	*insn = (struct vu_insn){ .opcode = get_opcode(&d), .rm = VU_NO_REG, .base = VU_NO_REG };
	form = operands_of(insn->opcode);
	if (form == 'x')
		return false;

	if (form == 'm' || form == 'B' || form == 'Z' || form == 'g')
		get_modrm(&d, insn);
	else
		d.reg = extend(&d, insn->opcode, REX_B);
	if (form == 'g')
		form = insn->digit >= 2 ? '.' : insn->opcode & 1 ? 'z' : 'b';
	if (form != 'm' && form != '.')
		insn->imm = get_immediate(&d, form);

	insn->next = d.code.pos;
	insn->reg = dwarf_number[d.reg];
	insn->wide = d.rex & REX_W;
	insn->writes = writes(&d, insn);
	insn->flow = flow(insn);
	return !d.code.bad;
}

/*
 * Where a branch, a jump or a call goes, or 0 if that depends on a register.  For
 * one through the GOT, it is where it goes today.
 */
u64 vu_insn_target(struct vu_walk *w, const struct vu_insn *insn)
{
	u64 target;

	if (insn->opcode != VU_OPCODE_INDIRECT)
		return insn->next + insn->imm;
	if (insn->base == VU_IP && insn->plain && vu_read(w, insn->next + insn->disp, 8, &target))
		return target;
	return 0;
}
