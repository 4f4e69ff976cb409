"""A steel beam in plane stress, clamped at one end and sheared at the other, in SI units. Writes cantilever.png."""

import matplotlib.pyplot as plt

import pinnkit as pk

young, poisson, length, half, load = 210e9, 0.3, 2.0, 0.1, 1e6
stiffness, shear = young / (1 - poisson**2), young / (2 * (1 + poisson))


def balance(u_xx, u_xy, u_yy, v_xx, v_xy, v_yy):
    along = stiffness * (u_xx + poisson * v_xy) + shear * (u_yy + v_xy)
    return along, stiffness * (v_yy + poisson * u_xy) + shear * (v_xx + u_xy)


def bending_stress(u_x, v_y):
    return stiffness * (u_x + poisson * v_y)


def free(u_x, u_y, v_x, v_y):
    return shear * (u_y + v_x), stiffness * (v_y + poisson * u_x)


def loaded(y, u_x, u_y, v_x, v_y):
    return bending_stress(u_x, v_y), shear * (u_y + v_x) + 1.5 * load * (1 - (y / half) ** 2)


beam = pk.Box(x=(0, length), y=(-half, half))
problem = pk.Problem(
    beam,
    fields=["u", "v"],
    terms=[
        pk.Equation(balance),
        pk.Dirichlet(u=0, v=0, on=beam.face(x=0), name="clamp"),
        *(pk.Equation(free, on=beam.face(y=side)) for side in (-half, half)),
        pk.Equation(loaded, on=beam.face(x=length)),
    ],
)
solution = pk.solve(problem, tolerance=1e-3)
print(solution.status)
print(f"Deflection of the tip: {-1000 * solution.predict(x=length, y=0)['v']:.4f} mm; by finite elements, 3.8325 mm")

figure, (top, bottom) = plt.subplots(2, 1, figsize=(9.6, 5.2), height_ratios=(1, 2.4), layout="constrained")
pk.plot.field(solution, bending_stress, ax=top).set_aspect("equal")
pk.plot.pieces(solution, bending_stress, ax=bottom, x=(0, 0.6))
figure.savefig("cantilever.png", dpi=150)
